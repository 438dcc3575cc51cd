import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, ROOT, test } from "./support/test.ts";

test("compiled code is kept, follows the source, and is not needed", async ({ world }) => {
  const copy = join(world.root, "copy");
  const cache = join(copy, "node_modules/.cache");
  cpSync(join(ROOT, "bin"), join(copy, "bin"), { recursive: true });
  mkdirSync(join(copy, "node_modules"));
  symlinkSync(join(ROOT, "node_modules/esbuild"), join(copy, "node_modules/esbuild"));
  world.write(join(copy, "package.json"), { type: "module" });
  world.write(join(copy, "extensions/subagent/hosts/cli/main.ts"), 'export { main } from "../../greet.ts";');
  const greetWith = (word) =>
    world.write(join(copy, "extensions/subagent/greet.ts"), `export const main = (): void => console.log("${word}");`);
  const run = async () => (await world.spawn(join(copy, "bin/deputy.js"), [], { reject: true })).stdout;

  greetWith("hello");
  expect(await run()).toBe("hello");
  greetWith("howdy");
  expect(await run()).toBe("howdy");
  expect(readdirSync(join(cache, "pi-deputy/hosts-cli-main.ts"))).toHaveLength(1);

  rmSync(join(copy, "node_modules/esbuild"));
  expect(await run()).toBe("howdy");

  symlinkSync(join(ROOT, "node_modules/esbuild"), join(copy, "node_modules/esbuild"));
  rmSync(cache, { recursive: true });
  world.write(cache, "a file, so that no folder can be made here");
  expect(await run()).toBe("howdy");
});
