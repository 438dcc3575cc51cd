/** Node refuses to start with a V8 flag that it does not know, so the flags go only to releases that were tried with them. */
const NEWEST_TRIED_NODE = 26;

/*
 * A child mostly waits for its model, and V8's defaults suit a busy server. The first flag shrinks the space for new objects
 * from 16 MB to 4. The second spares a child the optimising of pi's HTTP parser, which takes 100 ms and 8 MB just as its
 * first answer arrives. WebAssembly that does real work, such as resizing an image, is still optimised. The third gives
 * V8 one helper thread instead of four, each of which keeps memory of its own.
 */
const FLAGS = ["--max-semi-space-size=2", "--wasm-tiering-budget=2000000000", "--v8-pool-size=1"];

/** Adds the flags to a command that runs on this very Node. `NODE_OPTIONS` would also reach the agent's own commands. */
export function withLeanNode([program = "", ...args]: string[]): string[] {
  const isKnownNode = !process.versions.bun && Number.parseInt(process.versions.node, 10) <= NEWEST_TRIED_NODE;
  const runsScriptHere = program === process.execPath && args.length === 1;
  return isKnownNode && runsScriptHere ? [program, ...FLAGS, ...args] : [program, ...args];
}
