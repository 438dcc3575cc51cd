import { execFileSync } from "node:child_process";
import { withSandbox } from "../../extensions/subagent/jobs/sandbox.ts";
import { confine } from "../../extensions/subagent/process/sandbox/confine.ts";
import { createWorld } from "../support/world.ts";
import { median, printTable } from "./figures.ts";

const LIMIT_MS = 50;
const PAIRS = 40;
const COMMAND = ["/bin/sh", "-c", "git status --short"];

/** What the sandbox adds to one command, working out its command line included. */
export async function measureSandbox() {
  const world = await createWorld();
  world.git("init", "-q");
  const timed = (commandLine) => {
    const start = performance.now();
    const [program, ...args] = commandLine();
    execFileSync(program, args, { cwd: world.cwd, env: world.env });
    return performance.now() - start;
  };
  const rows = [];
  for (const confinement of ["reader", "writer"]) {
    const request = { confinement, cwd: world.cwd, parent: { agentDir: world.agentDir } };
    const added = await withSandbox({ note: console.log }, request, {}, async (policy) =>
      median(
        Array.from({ length: PAIRS }, () => timed(() => confine(COMMAND, policy, world.cwd)) - timed(() => COMMAND)),
      ),
    );
    rows.push([confinement, `${added.toFixed(0)} ms`, `${LIMIT_MS} ms`]);
    if (added > LIMIT_MS) process.exitCode = 1;
  }
  printTable(["Confined as", "Added to a command", "Limit"], rows);
  await world.dispose();
}
