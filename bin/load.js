import module from "node:module";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";

/** Imports a file of `extensions/subagent/` in a program that is not pi. */
export function load(path) {
  if (Number.parseInt(process.versions.node, 10) < 22) {
    console.error(
      `deputy needs Node 22.19 or later, and this is ${process.version}. Run it with the Node that runs pi.`,
    );
    process.exit(1);
  }
  module.enableCompileCache();

  // Inside pi, pi supplies TypeBox, and so it installs no peer. Out here, the same release comes from an alias of our own.
  const typebox = (entry) => fileURLToPath(import.meta.resolve(`typebox-standalone${entry}`));
  const alias = { "@sinclair/typebox/value": typebox("/value"), "@sinclair/typebox": typebox("") };
  return createJiti(import.meta.url, { alias }).import(`../extensions/subagent/${path}`);
}
