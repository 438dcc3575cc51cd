import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ROOT } from "../support/world.ts";
import { OURS, overhead, withWorlds } from "./contenders.ts";
import { timeOf } from "./figures.ts";

const PING_MS = 5;

/** The longest that pi takes to answer a trivial request, from the first piece of the call until the result is sent on. */
async function longestPause(pi, model, delegation) {
  let isOver = false;
  delegation.finally(() => (isOver = true)).catch(() => {});
  let longest = 0;
  while (!isOver && !model.marks.resumed) {
    const isCalling = model.marks.calling !== undefined;
    if (isCalling) longest = Math.max(longest, await timeOf(() => pi.send("get_state")));
    await delay(PING_MS);
  }
  return longest;
}

/** Each sample has empty caches: Node's, pi's and this package's. */
export async function measureFirstUse({ table, model, rounds, contenders }) {
  for (let round = 0; round < rounds; round++) {
    // A peer's first start takes up to half a minute, so the peers get fewer rounds.
    for (const contender of round < 3 ? contenders : [OURS]) {
      await withWorlds(model, async (worldFor) => {
        const note = (title, value) => table.add(`After an install: ${title}`, "ms", value, contender.name);
        if (contender === OURS) rmSync(join(ROOT, "node_modules/.cache/pi-deputy"), { recursive: true, force: true });
        const world = await worldFor(contender, { cold: true });
        const pi = world.pi([], { env: { NODE_COMPILE_CACHE: undefined } });
        note("first start-up", await timeOf(() => pi.send("get_state")));
        const delegation = overhead(pi, model, contender.calls.single);
        const pause = await longestPause(pi, model, delegation);
        note("first delegation", await delegation);
        note("longest pause in it", pause);
      });
    }
  }
}
