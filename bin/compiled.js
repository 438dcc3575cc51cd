import { hash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";

/*
 * Loading a thousand small modules, ours and our libraries', takes well over a second, and loading them as one file takes
 * a tenth of that. That file is made at first use, and again whenever the source has changed, so nobody runs a build.
 */

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const SOURCE = join(ROOT, "extensions", "subagent");
const CACHE = join(ROOT, "node_modules", ".cache", "pi-deputy");
const ownRequire = createRequire(import.meta.url);

/** Returns the exports of a file of `extensions/subagent/`. Inside pi, `piPackages` holds pi's own packages by name. */
export function loadCompiled(entry, piPackages) {
  const module = { exports: {} };
  const require = (name) => piPackages?.[name] ?? ownRequire(name);
  const filename = join(SOURCE, entry);
  const code = compiled(entry, piPackages !== undefined);
  // Only `common/paths.ts` asks where it is, so that is the one location that the compiled code needs.
  const pathsUrl = pathToFileURL(join(SOURCE, "common", "paths.ts")).href;
  const parameters = ["module", "require", "__filename", "pathsUrl"];
  compileFunction(code, parameters, { filename: `${filename} (compiled)` })(module, require, filename, pathsUrl);
  return module.exports;
}

function compiled(entry, isInsidePi) {
  const folder = join(CACHE, entry.replaceAll("/", "-"));
  const name = `${sourceStamp()}.js`;
  try {
    return readFileSync(join(folder, name), "utf8");
  } catch {
    const code = compile(entry, isInsidePi);
    keep(folder, name, code);
    return code;
  }
}

/** Changes with any source file, with this one, and with the libraries, whose exact versions are in package.json. */
function sourceStamp() {
  const sources = readdirSync(SOURCE, { recursive: true }).map((path) => join(SOURCE, path));
  const files = [...sources, fileURLToPath(import.meta.url), join(ROOT, "package.json")];
  return hash("sha256", files.map((path) => `${path} ${statSync(path).ctimeMs}`).join("\n"));
}

function compile(entry, isInsidePi) {
  const { outputFiles } = ownRequire("esbuild").buildSync({
    absWorkingDir: ROOT,
    entryPoints: [join(SOURCE, entry)],
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    // The main file of jsonc-parser hides its imports from a bundler.
    mainFields: ["module", "main"],
    logLevel: "silent",
    tsconfigRaw: {},
    banner: { js: '"use strict";' },
    define: { "import.meta.url": "pathsUrl" },
    supported: { "dynamic-import": false },
    // The two SDKs are large and seldom needed, so they stay where they are until then.
    external: [
      "@agentclientprotocol/sdk",
      "@modelcontextprotocol/sdk",
      ...(isInsidePi ? ["@earendil-works/*", "@sinclair/typebox"] : []),
    ],
    // pi supplies TypeBox, and so it installs no peer. Outside pi, the same release comes from an alias of our own.
    alias: isInsidePi ? {} : { "@sinclair/typebox": "typebox-standalone" },
  });
  return outputFiles[0].text;
}

function keep(folder, name, code) {
  try {
    mkdirSync(folder, { recursive: true });
    for (const old of readdirSync(folder)) if (!old.startsWith(name)) rmSync(join(folder, old), { force: true });
    const unfinished = join(folder, `${name}.${process.pid}`);
    writeFileSync(unfinished, code, { flush: true });
    renameSync(unfinished, join(folder, name));
  } catch {
    // An installation that cannot be written to is compiled at each start, which costs only time.
  }
}
