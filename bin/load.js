import nodeModule from "node:module";

/** Loads one of the entries in `compile.js`, in a program that is not pi. */
export async function load(entry) {
  if (Number.parseInt(process.versions.node, 10) < 22)
    fail(`deputy needs Node 22.19 or later, and this is ${process.version}. Run it with the Node that runs pi.`);
  // pi does the same, which has V8 keep its bytecode from one start to the next.
  nodeModule.enableCompileCache();
  const { loadCompiled } = await import("./compiled.js");
  return loadCompiled(entry).catch((error) => fail(error.message));
}

function fail(message) {
  console.error(message);
  process.exit(1);
}
