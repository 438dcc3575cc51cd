import { hash } from "node:crypto";
import { existsSync, readdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";

/*
 * Loading a thousand small modules, ours and our libraries', takes well over a second, and loading them as one file takes
 * a small part of that. Such files are made at the first start, and again whenever the source has changed, so nobody runs
 * a build.
 */

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const SOURCE = join(ROOT, "extensions", "subagent");
const ownRequire = createRequire(import.meta.url);
/** The code that no folder would take, by file name. */
const unstored = new Map();

/** Returns the exports of one of the entries in `compile.js`. Inside pi, `piPackages` holds pi's own packages by name. */
export async function loadCompiled(entry, piPackages) {
  const host = piPackages ? "pi" : "standalone";
  const stamp = sourceStamp();
  const folders = cacheFolders(host);
  const name = `${stamp}-${entry}.cjs`;
  let compiled = unstored.get(name) ?? stored(name, folders);
  if (!compiled) {
    // Without the stamp, a pi that has compiled before would use the old compiler after an upgrade and `/reload`.
    const { compile } = await import(`./compile.js?${stamp}`);
    const codeByName = await compile({ host, source: SOURCE, stamp, folders });
    compiled = stored(name, folders) ?? keepInMemory(codeByName).get(name);
  }
  // Libraries hook into `process` as they load, so a copy is never freed. Node's cache, unlike ours, outlasts `/reload`.
  compiled.exported ??= run(compiled, piPackages);
  return compiled.exported;
}

function stored(name, folders) {
  const file = folders.map(({ path }) => join(path, name)).find(existsSync);
  return file && ownRequire(file);
}

function keepInMemory(codeByName) {
  for (const [filename, code] of codeByName) {
    const module = {};
    compileFunction(code, ["module"], { filename })(module);
    unstored.set(filename, module.exports);
  }
  return unstored;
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
function cacheFolders(host) {
  const agentDir = process.env.PI_CODING_AGENT_DIR?.replace(/^~/, homedir) || join(homedir(), ".pi", "agent");
  return [
    { path: join(ROOT, "node_modules", ".cache", "pi-deputy", host) },
    { path: resolve(agentDir, "deputy", "compiled", digest(ROOT), host), mode: 0o700 },
  ];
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
