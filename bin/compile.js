import { mkdir, readdir, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { build, stop } from "esbuild";
import writeFileAtomic from "write-file-atomic";

/** Each entry becomes one file. A host's entries are compiled together, so that a first delegation waits for none. */
const HOSTS = {
  pi: {
    entryPoints: {
      register: "./hosts/pi/register/index.ts",
      parts: "./hosts/pi/register/parts.ts",
      child: "./backends/pi/child/index.ts",
    },
    external: ["@earendil-works/*", "@sinclair/typebox"],
    alias: {},
  },
  standalone: {
    entryPoints: { deputy: "./hosts/cli/main.ts", detached: "./service/detached/main.ts" },
    external: [],
    // pi supplies TypeBox, and so it installs no peer. Outside pi, the same release comes from an alias of our own.
    alias: { "@sinclair/typebox": "typebox-standalone" },
  },
};

/** Compiles a host's entries, stores them in the first of the folders that takes them, and returns the code by file name. */
export async function compile({ host, source, stamp, folders }) {
  const files = await bundle(HOSTS[host], source, stamp);
  const codeByName = new Map(files.map(({ path, text }) => [basename(path), text]));
  for (const folder of folders) {
    try {
      await store(codeByName, folder, stamp);
      break;
    } catch {
      // A full or read-only disk must not keep pi from starting. Code that is not stored is compiled at each start.
    }
  }
  return codeByName;
}

async function store(codeByName, { path: folder, mode }, stamp) {
  await mkdir(folder, { recursive: true, mode });
  for (const [name, code] of codeByName) await writeFileAtomic(join(folder, name), code);
  const outdated = (await readdir(folder)).filter((name) => !name.startsWith(stamp));
  for (const name of outdated) await rm(join(folder, name), { force: true });
}

async function bundle({ entryPoints, external, alias }, source, stamp) {
  const { outputFiles } = await build({
    absWorkingDir: source,
    entryPoints,
    entryNames: `${stamp}-[name]`,
    outdir: ".",
    outExtension: { ".js": ".cjs" },
    write: false,
    bundle: true,
    platform: "node",
    format: "cjs",
    // The main file of jsonc-parser hides its imports from a bundler.
    mainFields: ["module", "main"],
    // Node reads and hashes a file at every start, so a smaller one loads sooner. Names stay, for stack traces.
    minifyWhitespace: true,
    legalComments: "none",
    lineLimit: 200,
    logLevel: "silent",
    tsconfigRaw: {},
    // The parentheses have V8 compile the function at once, so that it gets into Node's compile cache.
    banner: { js: 'module.exports = (function (module, require, pathsUrl) { "use strict";' },
    footer: { js: "});" },
    define: { "import.meta.url": "pathsUrl" },
    // A module behind a dynamic import is then in the file too, but does not run until it is imported.
    supported: { "dynamic-import": false },
    // The two SDKs are large and seldom needed, so they stay where they are until then.
    external: ["@agentclientprotocol/sdk", "@modelcontextprotocol/sdk", ...external],
    alias,
  });
  await stop();
  return outputFiles;
}
