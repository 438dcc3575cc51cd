import { appendFileSync, cpSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, ROOT, test } from "./support/test.ts";

/** A copy of the package with a cache of its own, which is empty. */
function copyPackage(world, folders) {
  const copy = join(world.root, "copy");
  for (const name of ["package.json", ...folders]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  mkdirSync(join(copy, "node_modules"));
  for (const name of readdirSync(join(ROOT, "node_modules")).filter((name) => !name.startsWith(".")))
    symlinkSync(join(ROOT, "node_modules", name), join(copy, "node_modules", name));
  return copy;
}

test("compiled code is kept, follows the source, and goes elsewhere when the package is read-only", async ({
  world,
}) => {
  const copy = copyPackage(world, ["bin"]);
  const cache = join(copy, "node_modules/.cache");
  const source = (path, text) => world.write(join(copy, "extensions/subagent", path), text);
  source("hosts/cli/main.ts", 'export { main } from "../../greet.ts";');
  source("service/detached/main.ts", "");
  const greetWith = (word) => source("greet.ts", `export const main = (): void => console.log("${word}");`);
  const run = () => world.spawn(join(copy, "bin/deputy.js"), []);

  greetWith("hello");
  expect((await run()).stdout).toBe("hello");
  greetWith("howdy");
  expect((await run()).stdout).toBe("howdy");
  expect(readdirSync(join(cache, "pi-deputy/standalone"))).toHaveLength(2);

  rmSync(cache, { recursive: true });
  world.write(cache, "a file, so that no folder can be made here");
  expect((await run()).stdout).toBe("howdy");
  expect(world.exists(join(world.agentDir, "deputy/compiled"))).toBe(true);
  expect(statSync(join(world.agentDir, "deputy")).mode & 0o777).toBe(0o700);

  rmSync(join(world.agentDir, "deputy"), { recursive: true });
  world.write(join(world.agentDir, "deputy"), "nor here");
  expect((await run()).stdout).toBe("howdy");
});

test("pi starts and delegates when no folder takes the compiled code", async ({ world, model }) => {
  const copy = copyPackage(world, ["bin", "extensions", "prompts"]);
  world.piSettings({ packages: [copy] });
  for (const folder of [join(copy, "node_modules/.cache"), join(world.agentDir, "deputy/compiled")])
    world.write(folder, "a file, so that no folder can be made here");
  model.on("look", "seen");
  expect((await world.pi().subagent({ agent: "scout", task: "look" })).text).toContain("seen");
});

test("pi's first start compiles all that a delegation needs, and that outlasts the temporary folder", async ({
  world,
  model,
}) => {
  const copy = copyPackage(world, ["bin", "extensions", "prompts"]);
  world.piSettings({ packages: [copy] });
  const first = world.pi();
  await first.send("get_state");
  await first.quit();

  rmSync(join(copy, "node_modules/esbuild"));
  rmSync(join(world.tmp, "jiti"));
  model.on("look", "seen");
  expect((await world.pi().subagent({ agent: "scout", task: "look" })).text).toContain("seen");
  // pi's own loader gets only the few files that lead to the compiled ones.
  expect(readdirSync(join(world.tmp, "jiti"))).toHaveLength(4);
});

test("/reload loads another copy of the code only if it has changed, since no copy is ever freed", async ({
  world,
}) => {
  const copy = copyPackage(world, ["bin", "extensions", "prompts"]);
  const features = join(copy, "extensions/subagent/hosts/pi/register/features.ts");
  const noteLoads = (code) => appendFileSync(features, `require("node:fs").appendFileSync("loads", ${code});\n`);
  noteLoads('"old "');
  world.piSettings({ packages: [copy] });
  const again = 'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });';
  const pi = world.pi(["-e", world.write("again.ts", again)]);
  const delegate = async () =>
    expect((await pi.subagent({ agent: "scout", task: "look" })).statuses).toEqual(["success"]);
  await delegate();
  await pi.prompt("/again");
  await delegate();
  expect(world.read("loads")).toBe("old ");

  // An upgrade can change the compiler too.
  const compiler = join(copy, "bin/compile.js");
  world.write(compiler, world.read(compiler).replace("define: {", `define: { WORD: '"new"',`));
  noteLoads("WORD");
  await pi.prompt("/again");
  await delegate();
  expect(world.read("loads")).toBe("old old new");
});
