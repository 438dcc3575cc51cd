import { randomInt, randomUUID } from "node:crypto";
import type { Environment } from "./environment.ts";

/**
 * What a child hands down to every process that it starts, so that its guard can find them all.
 *
 * The id travels in the environment, which a server overwrites when it sets its title. On Linux the mark is therefore
 * also a resource limit, which outlasts that, `env -i` and `setsid`. It is the limit on resident memory, which Linux
 * shows for every process but does not enforce.
 */
export interface Mark {
  id: string;
  limitKiB: number;
}

/** A pebibyte, so that a program that sizes itself by the limit sees no limit worth the name. */
const LOWEST_LIMIT_KIB = 2 ** 40;
const SHELL_NAME = /^[A-Za-z_]\w*$/;

export function newMark(): Mark {
  return { id: randomUUID(), limitKiB: randomInt(LOWEST_LIMIT_KIB, 2 ** 47) };
}

/** A shell command that sets the limit. Where the system refuses, the id alone marks the child. */
export function markingScript({ limitKiB }: Mark): string {
  return `[ ! -r /proc/self/limits ] || ulimit -S -m ${limitKiB} 2>/dev/null`;
}

/** Node cannot set a limit, so a shell sets it and then becomes the program. The shell never reads the arguments. */
export function markedCommand(command: string[], mark: Mark, env: Environment): string[] {
  if (process.platform !== "linux") return command;
  // Some shells drop variables with names such as `a.b`, so `env` puts those back.
  const dropped = Object.entries(env).filter(([name, value]) => value !== undefined && !SHELL_NAME.test(name));
  const restore = dropped.length > 0 ? ["/usr/bin/env", "--", ...dropped.map((variable) => variable.join("="))] : [];
  return ["/bin/sh", "-c", `${markingScript(mark)}; exec "$@"`, "sh", ...restore, ...command];
}
