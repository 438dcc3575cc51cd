import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";

/*
 * Brings the lock file up to date with package.json. Some CLIs name optional packages for other platforms that a registry
 * may not serve. npm then locks the names without the packages, and `npm ci` refuses that, so the names are taken out too.
 */

const FOLDER = import.meta.dirname;
const LOCK = join(FOLDER, "package-lock.json");

execaSync("npm", ["install", "--package-lock-only", "--ignore-scripts", "--omit-lockfile-registry-resolved"], {
  cwd: FOLDER,
  stdio: "inherit",
});
const lock = JSON.parse(readFileSync(LOCK, "utf8"));
const locked = new Set(Object.keys(lock.packages).map((path) => path.split("node_modules/").at(-1)));
for (const { optionalDependencies = {} } of Object.values(lock.packages))
  for (const name of Object.keys(optionalDependencies)) if (!locked.has(name)) delete optionalDependencies[name];
writeFileSync(LOCK, `${JSON.stringify(lock, null, 2)}\n`);
