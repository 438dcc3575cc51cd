import type { Environment } from "../process/environment.ts";
import type { RunRequest } from "./backend.ts";

/** The variables that decide who pays for a program's work. */
export interface Credentials {
  /** Each holds a credential, or switches to another way of signing in. */
  keys: string[];
  /** Each moves the folder in which the program keeps its login. */
  folders: string[];
}

export const NO_CREDENTIALS: Credentials = { keys: [], folders: [] };
const HOME_VARIABLES = ["HOME", "USERPROFILE"];

export function accountSets({ accountEnv = {} }: RunRequest, variables: string[]): boolean {
  return variables.some((variable) => accountEnv[variable]);
}

/** Once an account has chosen a credential or a login, removes every other credential, since it might be sent instead. */
export function withoutRivalCredentials(request: RunRequest, { keys, folders }: Credentials): Environment {
  if (!accountSets(request, [...keys, ...folders, ...HOME_VARIABLES])) return {};
  const rivals = keys.filter((key) => !accountSets(request, [key]));
  return Object.fromEntries(rivals.map((key) => [key, undefined]));
}
