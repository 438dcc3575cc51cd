import { isInside, PACKAGE_ROOT } from "../../../common/paths.ts";
import type { PiParent, RunRequest } from "../../backend.ts";

/** Each takes a value, which is a file or a login of this machine. */
const LOCAL_FLAGS = ["--skill", "--provider", "--model", "--api-key"];

/** What a child behind a launcher takes over from the parent's command line: only the flags that turn things off. */
export function parentFromAfar(parent: PiParent): PiParent {
  const isLocal = (word: string | undefined): boolean => word !== undefined && LOCAL_FLAGS.includes(word);
  const flags = parent.flags.filter((word, index, words) => !isLocal(word) && !isLocal(words[index - 1]));
  return { ...parent, flags, extensions: [], extensionFlags: [] };
}

/** Names what a child on this machine would have had. It shows no flag's value, which may be a key. */
export function leftBehindNote({ parent, extensions: agentsOwn }: RunRequest): string | undefined {
  const extensions = parent.extensions.filter((path) => !isInside(PACKAGE_ROOT, path)).map((path) => `-e ${path}`);
  const extensionFlags = parent.extensionFlags.map((flag) => flag.split("=")[0]);
  const left = [
    ...["--skill", "--api-key"].filter((flag) => parent.flags.includes(flag)),
    // An agent that lists its own extensions gets none of the parent's on any machine.
    ...(agentsOwn ? [] : [...extensions, ...extensionFlags]),
  ];
  return left.length > 0 ? `It runs behind a launcher, and so without this pi's ${left.join(", ")}.` : undefined;
}
