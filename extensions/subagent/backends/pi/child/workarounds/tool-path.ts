import { fileURLToPath } from "node:url";
import { resolveTyped } from "../../../../common/paths.ts";

const UNUSUAL_SPACES = /[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g;

/** The file that pi's tools take `path` to mean. pi does not export the function with which they decide that. */
export function resolveToolPath(path: string, cwd: string): string {
  const plain = path.replace(UNUSUAL_SPACES, " ").replace(/^@/, "");
  return resolveTyped(cwd, plain.startsWith("file://") ? fileURLToPath(plain) : plain);
}
