import { rmSync } from "node:fs";
import { join } from "node:path";
import { ownPiCommand } from "../../../extensions/subagent/backends/pi/facts.ts";
import { call, expect, never, PI, ROOT, test, until } from "../../support/test.ts";

const EMBEDDING = `
import { createAgentSession } from ${JSON.stringify(join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/index.js"))};
const { session } = await createAgentSession();
await session.bindExtensions({});
await session.prompt("embedded");
console.log(session.getLastAssistantText());
process.exit(0);`;

test("a child that never exits, prints garbage and leaves a grandchild on its pipe still succeeds, and is ended", async ({
  world,
}) => {
  const shim = world.program(
    "stubborn",
    `#!/bin/sh\ntrap '' TERM\necho 'garbage {'\nprintf 'no newline'\nsetsid sleep 600 &\npi "$@"\nsleep 600\n`,
  );
  world.settings({ backends: { pi: { command: [shim] } }, spareSeconds: 0 });
  const result = await world.pi().subagent({ agent: "scout", task: "go" });
  expect(result.statuses).toEqual(["success"]);
  await until(() => world.children().length === 0);
});

test("a child that is killed, crashes, floods or never answers is a failure that says so", async ({ world, model }) => {
  const pi = world.pi();
  model.on("doomed", { content: "got this far", ...call("ls") }, never);
  const pending = pi.subagent({ agent: "scout", task: "doomed" });
  await until(() => model.children().length === 2);
  process.kill(world.children()[0].pid, "SIGKILL");
  expect((await pending).text).toMatch(/· error ·[\s\S]*killed by SIGKILL[\s\S]*got this far/);

  const withProgram = async (script, startupSeconds = 60) => {
    world.settings({ backends: { pi: { command: ["sh", "-c", script] } }, startupSeconds, spareSeconds: 0 });
    return (await pi.subagent({ agent: "scout", task: "go" })).text;
  };
  expect(await withProgram("echo 'out of cheese' >&2; exit 3")).toMatch(
    /exited with code 3 before it finished.\nout of cheese/,
  );
  expect(await withProgram("head -c 70000000 /dev/zero; sleep 600")).toContain("over the limit of 64 MiB");
  expect(await withProgram("sleep 600", 1)).toMatch(/· timeout ·[\s\S]*did not answer within 1 s/);
  await until(() => world.children().length === 0);
});

test("a child's Node gets the flags that keep it small, and the agent's own commands do not", async ({
  world,
  model,
}) => {
  const reporter = world.write(
    "flags.mjs",
    `import { writeFileSync } from "node:fs";
export default () => writeFileSync("flags.json", JSON.stringify(process.execArgv));`,
  );
  world.agent("runner", `extensions: [${reporter}]`);
  const command = "node -p 'process.env.NODE_OPTIONS'";
  model.on("look", call("bash", { command }), ({ last }) => last);
  const { jobs } = await world.pi().subagent({ agent: "runner", task: "look" });
  const flags = ["--max-semi-space-size=2", "--wasm-tiering-budget=2000000000", "--v8-pool-size=1"];
  expect(JSON.parse(world.read("flags.json"))).toEqual(flags);
  expect(jobs[0].text.trim()).toBe("undefined");
});

test("the parent's death leaves no process behind", async ({ world, model }) => {
  world.agent("runner");
  model.on("serve", call("bash", { command: `setsid sh -c "trap '' TERM; touch up; sleep 600" & sleep 600` }));
  const pi = world.pi();
  await pi.subagent({ agent: "runner", task: "serve", background: true });
  await until(() => world.exists("up"));
  pi.process.kill("SIGKILL");
  await expect.poll(world.processes, { timeout: 150_000 }).toEqual([]);
});

test("embedded in another program, pi comes from PATH; when it is missing the error says how to install it", async ({
  world,
  model,
}) => {
  const script = world.write("host.mjs", EMBEDDING);
  const run = async () => {
    model.on("embedded", call("subagent", { agent: "scout", task: "go" }), ({ last }) => last);
    return (await world.spawn("node", [script])).stdout;
  };
  expect(await run()).toContain("scout · success");
  rmSync(join(world.bin, "pi"));
  expect(await run()).toMatch(/needs the program `pi`[\s\S]*npm install -g @earendil-works\/pi-coding-agent/);
});

test("pi knows itself through a link and as a compiled binary, and takes no other script for itself", ({ world }) => {
  expect(ownPiCommand("/bin/node", join(world.bin, "pi"))).toEqual(["/bin/node", PI]);
  expect(ownPiCommand("/opt/pi/pi", "/$bunfs/root/pi")).toEqual(["/opt/pi/pi"]);
  expect(ownPiCommand("/bin/node", world.write("cli.js", ""))).toBeUndefined();
});
