import { join } from "node:path";
import { Type } from "@sinclair/typebox";
import { readStored } from "./files.ts";
import { ancestors } from "./paths.ts";

const TrustFile = Type.Record(Type.String(), Type.Unknown());

/** The decision that the user saved in pi for this folder, or for the nearest one above it. */
export function savedTrust(agentDir: string, folder: string): boolean | undefined {
  const decisions = readStored(TrustFile, join(agentDir, "trust.json")) ?? {};
  return ancestors(folder)
    .map((ancestor) => decisions[ancestor])
    .find((decision) => typeof decision === "boolean");
}
