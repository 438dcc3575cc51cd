import { whichCommandSync } from "which-command";
import type { BackendSettings } from "../common/settings.ts";
import type { BackendFacts } from "./backend.ts";

/** The command that starts a backend, or undefined when it is not installed. Behind a launcher, only trying tells. */
export function findProgram(backend: BackendFacts, { command, launcher, env }: BackendSettings): string[] | undefined {
  const candidates = command ? [command] : backend.programs();
  if (launcher) return candidates[0];
  for (const [program = "", ...args] of candidates) {
    const path = whichCommandSync(program, { path: env?.PATH ?? process.env.PATH });
    if (path) return [path, ...args];
  }
  return undefined;
}

export function missingVariable({ needs }: BackendFacts, env: BackendSettings["env"]): string | undefined {
  return needs && !(env?.[needs] ?? process.env[needs]) ? needs : undefined;
}
