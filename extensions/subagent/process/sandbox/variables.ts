import { join } from "node:path";
import type { SandboxPolicy } from "./policy.ts";

/** Wider than the rule for blanking credentials in answers, since a variable that is hidden by mistake costs little. */
const SECRET_NAMES = [
  "KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|BEARER|AUTHORIZATION|HEADERS|WEBHOOK",
  "(^|_)(O?AUTH|PASS|PAT|JWT|DSN)(_|$)|_PWD$",
  // Git refuses to run with only a part of these.
  "^GIT_CONFIG_(COUNT|VALUE_|PARAMETERS)",
  // A CLI's whole configuration, with its providers' keys.
  "_CONFIG_CONTENT$",
].join("|");
/** A provider's key or a URL with a password, under any name. */
const SECRET_VALUES = "^(sk-|gh[pousr]_|github_pat_|AIza)|://[^/@ ]*:[^/@ ]*@";

/** An awk program that prints, one on each line, the arguments with which `env` removes the credentials. */
export const LIST_CREDENTIALS = `BEGIN { for (name in ENVIRON) if (toupper(name) ~ "${SECRET_NAMES}" || ENVIRON[name] ~ "${SECRET_VALUES}") print "-u" name }`;

/** Caches that tools fill as they build. Most other tools follow `XDG_CACHE_HOME`. */
const BUILD_CACHES = [
  "XDG_CACHE_HOME",
  "npm_config_cache",
  "BUN_INSTALL_CACHE_DIR",
  "PIP_CACHE_DIR",
  "UV_CACHE_DIR",
  "RUFF_CACHE_DIR",
  "MYPY_CACHE_DIR",
  "GOCACHE",
  "CCACHE_DIR",
];
/** Stores of downloaded packages. Without the network, a build needs what the user's own stores already hold. */
const PACKAGE_STORES = ["GOMODCACHE", "CARGO_HOME", "GRADLE_USER_HOME", "YARN_GLOBAL_FOLDER"];

/** The variables that point a confined program's temporary files and caches at its private folder, as `NAME=value`. */
export function redirectedVariables({ temp, network }: SandboxPolicy): string[] {
  const caches = network ? [...BUILD_CACHES, ...PACKAGE_STORES] : BUILD_CACHES;
  return [
    ...["TMPDIR", "TMP", "TEMP"].map((name) => `${name}=${temp}`),
    ...caches.map((name) => `${name}=${join(temp, ".cache", name.toLowerCase())}`),
    // `git status` would otherwise try to refresh the index.
    "GIT_OPTIONAL_LOCKS=0",
  ];
}
