import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import type { Static, TSchema } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import writeFileAtomic from "write-file-atomic";
import { hasCode, messageOf, Refusal } from "./errors.ts";
import { LIMITS, MIB } from "./limits.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Reads a file that a person wrote. */
export function readText(path: string, maxBytes: number = LIMITS.agentFileBytes): string {
  try {
    if (statSync(path).size > maxBytes) throw new Error(`it is over the limit of ${maxBytes / MIB} MiB. Shorten it`);
    return utf8.decode(readFileSync(path));
  } catch (error) {
    const cause = hasCode(error, "ERR_ENCODING_INVALID_ENCODED_DATA")
      ? "it is not UTF-8 text. Save it as UTF-8"
      : messageOf(error);
    throw new Refusal("invalid", `Cannot read ${path}: ${cause}.`);
  }
}

/** Reads a file that a program wrote. Undefined when it is missing or damaged. */
export function readStored<Schema extends TSchema>(schema: Schema, path: string): Static<Schema> | undefined {
  try {
    const value: unknown = JSON.parse(readFileSync(path, "utf8"));
    return Value.Check(schema, value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export async function makePrivateFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
}

export async function writePrivate(path: string, text: string): Promise<void> {
  await makePrivateFolder(dirname(path));
  await writeFileAtomic(path, text, { mode: 0o600 });
}

export function digestOf(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
