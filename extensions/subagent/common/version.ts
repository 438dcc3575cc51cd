import { join } from "node:path";
import { Type } from "@sinclair/typebox";
import { readStored } from "./files.ts";
import { PACKAGE_ROOT } from "./paths.ts";

export function packageVersion(): string {
  return readStored(Type.Object({ version: Type.String() }), join(PACKAGE_ROOT, "package.json"))?.version ?? "unknown";
}
