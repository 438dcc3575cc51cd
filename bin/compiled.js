import { hash } from "node:crypto";
import { existsSync, readdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

/*
 * Loading a thousand small modules, ours and our libraries', takes well over a second, and loading them as one file takes
 * a small part of that. Such files are made at the first start, and again whenever the source has changed, so nobody runs
 * a build.
 */

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const SOURCE = join(ROOT, "extensions", "subagent");
const ownRequire = createRequire(import.meta.url);

/** Returns the exports of one of the entries in `compile.js`. Inside pi, `piPackages` holds pi's own packages by name. */
export async function loadCompiled(entry, piPackages) {
  const host = piPackages ? "pi" : "standalone";
  const stamp = sourceStamp();
  const folders = cacheFolders().map((folder) => join(folder, host));
  const fileIn = (folder) => join(folder, `${stamp}-${entry}.cjs`);
  let file = folders.map(fileIn).find(existsSync);
  if (!file) {
    const { compile } = await import("./compile.js");
    file = fileIn(await compile({ host, source: SOURCE, stamp, folders }));
  }
  const compiled = ownRequire(file);
  // Libraries hook into `process` as they load, so a copy is never freed. Node's cache, unlike ours, outlasts `/reload`.
  compiled.exported ??= run(compiled, piPackages);
  return compiled.exported;
}

function run(compiled, piPackages) {
  const module = { exports: {} };
  const require = (name) => piPackages?.[name] ?? ownRequire(name);
  // Only `common/paths.ts` asks where it is, so that is the one location that the compiled code needs.
  const pathsUrl = pathToFileURL(join(SOURCE, "common", "paths.ts")).href;
  compiled(module, require, pathsUrl);
  return module.exports;
}

/** Both outlast a cleaning of the temporary folder. The second is for an installation that cannot be written to. */
function cacheFolders() {
  const agentDir = process.env.PI_CODING_AGENT_DIR?.replace(/^~/, homedir) || join(homedir(), ".pi", "agent");
  return [join(ROOT, "node_modules", ".cache", "pi-deputy"), resolve(agentDir, "deputy", "compiled", digest(ROOT))];
}

/** Changes with any source file, with the compiler, and with the libraries, whose exact versions are in package.json. */
function sourceStamp() {
  return digest(
    [changeTimes(SOURCE), changeTimes(join(ROOT, "bin")), statSync(join(ROOT, "package.json")).ctimeMs].join(),
  );
}

/** This runs at every start of pi, and Node's own recursive listing takes twice as long. */
function changeTimes(folder) {
  return readdirSync(folder, { withFileTypes: true }).map((entry) => {
    const path = `${folder}/${entry.name}`;
    return entry.isDirectory() ? changeTimes(path) : statSync(path, { throwIfNoEntry: false })?.ctimeMs;
  });
}

function digest(text) {
  return hash("sha256", text).slice(0, 16);
}
