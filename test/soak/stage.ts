import { mkdirSync } from "node:fs";
import { join } from "node:path";

const EXTENSION = `import { writeSync } from "node:fs";
import { writeHeapSnapshot } from "node:v8";
export default (pi) => {
  pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
  pi.registerCommand("heap", { handler: async (path) => void writeHeapSnapshot(path) });
  // Faults strike from inside the child, so that each hits the job that it was drawn for.
  pi.on("tool_call", ({ input }) => {
    if (input.path === "killed") process.kill(process.pid, "SIGKILL");
    if (input.path === "garbage") writeSync(1, '\\u0000\\u001b[2J not JSON {"type":\\n[1,2]\\n{"type":"message_end"}\\nnull\\n');
  });
};`;

const WORKFLOW = `description: Two readers with a command between them
inputs: { key: { default: none } }
chain:
  - { agent: reader, task: "{task} task 0", as: first }
  - { run: "echo ran >> ledger/$KEY", env: { KEY: "{inputs.key}" } }
  - { agent: reader, task: "{task} task 1, given <{outputs.first}>" }
`;

/** Gives a world the repository, agents, workflow and extension that the soak works with. */
export function setStage(world) {
  world.settings({ maxJobsPerSession: 100_000, spareSeconds: 20 });
  world.providers({ mock: [{ id: "main", contextWindow: 10_000_000 }] });
  world.write(join(world.agentDir, "extensions/soak.ts"), EXTENSION);
  world.write(join(world.agentDir, "chains/relay.chain.yaml"), WORKFLOW);
  world.agent("reader", "permission: read-only");
  world.agent("writer", "checkAttempts: 2");
  world.write(".gitignore", "ledger/\n");
  world.git("init");
  world.git("add", ".");
  world.git("commit", "-m", "First");
  for (const folder of [join(world.cwd, "ledger"), join(world.agentDir, "deputy/jobs")])
    mkdirSync(folder, { recursive: true });
}
