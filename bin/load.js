/** Loads a file of `extensions/subagent/` in a program that is not pi. */
export async function load(path) {
  if (Number.parseInt(process.versions.node, 10) < 22) {
    console.error(
      `deputy needs Node 22.19 or later, and this is ${process.version}. Run it with the Node that runs pi.`,
    );
    process.exit(1);
  }
  const { loadCompiled } = await import("./compiled.js");
  return loadCompiled(path);
}
