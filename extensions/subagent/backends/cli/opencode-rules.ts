import type { RunRequest } from "../backend.ts";
import { checkoutPaths, globsFor } from "./checkout.ts";

/*
 * An agent's rules come after the user's, and the last match wins. So we only ever deny: `--auto` allows whatever no rule
 * denies. A name that the user's rules for the agent also use would keep its early place, so each of ours ends in `*`.
 */

const NEVER = ["task*", "subagent*", "question*", "deputy_*"];
const READING_TOOLS = ["read", "grep", "glob", "list"];
const NAME_CHARACTERS = [..."abcdefghijklmnopqrstuvwxyz0123456789_-"];

type Rules = Record<string, string | Record<string, string>>;

function denying(patterns: string[]): Record<string, string> {
  return Object.fromEntries(patterns.map((pattern) => [pattern, "deny"]));
}

/** Patterns for every name but those of the reading tools, which all have four letters. */
function allButReadingTools(): string[] {
  const beginnings = new Set(READING_TOOLS.flatMap((name) => [0, 1, 2, 3].map((length) => name.slice(0, length))));
  const wrongTurns = [...beginnings]
    .flatMap((beginning) => NAME_CHARACTERS.map((character) => beginning + character))
    .filter((start) => !READING_TOOLS.some((name) => name.startsWith(start)));
  return ["?", "??", "???", "?????*", ...wrongTurns.map((start) => `${start}*`)];
}

export function permissionRules(request: RunRequest): Rules {
  switch (request.access.permission) {
    case "read-only":
      return { ...denying(allButReadingTools()), "parent_*": "allow" };
    case "safe-edit":
      return denying([...NEVER, "external_directory*"]);
    case "yolo":
      return { ...denying(NEVER), "external_directory*": denying(checkoutPaths(request).flatMap(globsFor)) };
  }
}
