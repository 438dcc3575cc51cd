import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { PACKAGE_ROOT } from "../../../common/paths.ts";
import type { Scratch } from "../../../process/scratch.ts";

const ENTRY = "extensions/subagent/backends/pi/child/workarounds/uncached-entry.ts";
/** An import of one of our own files. pi supplies the packages, and an import of types alone is never loaded. */
const OWN_IMPORT = /^(?:import|export) (?!type )[^;]*? from "(\.[^"]+)";/gm;

let sources: Map<string, string> | undefined;

/** Puts the child extension among the files that cross a launcher, and returns its path over there. */
export function sendChildExtension(scratch: Scratch): string {
  sources ??= readWithImports(ENTRY, new Map());
  for (const [path, source] of sources) scratch.file(path, source);
  return posix.join(scratch.folder, ENTRY);
}

function readWithImports(path: string, found: Map<string, string>): Map<string, string> {
  if (found.has(path)) return found;
  const source = readFileSync(join(PACKAGE_ROOT, path), "utf8");
  found.set(path, source);
  for (const [, imported = ""] of source.matchAll(OWN_IMPORT))
    readWithImports(posix.join(posix.dirname(path), imported), found);
  return found;
}
