import { test as base } from "vitest";
import { createWorld } from "./world.ts";

export { expect } from "vitest";
export { call, failWith, gate, never } from "./model.ts";
export { agentFile, PI, ROOT, until } from "./world.ts";

export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest finds a fixture's needs in this pattern
  world: async ({}, use) => {
    const world = await createWorld();
    await use(world);
    await world.dispose();
  },
  model: ({ world }, use) => use(world.model),
});

/** Fixed, so that a failure can be run again. */
export const SEEDED = { seed: 20261225, numRuns: 200 };
