import assert from "node:assert/strict";
import { agentOf, flagsOf } from "./requests.ts";

/** The `deputy` command as a lane of the soak. Its jobs are detached, and belong to no conversation. */
export class Shell {
  /** What `deputy wait` printed for each job. */
  results = [];

  constructor(world) {
    this.world = world;
  }

  prepare() {}

  start(batch) {
    return batch.kind === "workflow"
      ? this.#run("workflow", "run", ...flagsOf(batch), "relay", batch.name)
      : this.#run("start", ...flagsOf(batch), "--agent", agentOf(batch), "--prompt", batch.tasks[0].text);
  }

  async awaitResults(ids) {
    const unread = ids.filter((id) => !this.results.some((result) => result.id === id));
    if (unread.length === 0) return;
    const { stdout, stderr } = await this.world.deputy(["wait", "--json", ...unread]);
    assert.ok(stdout, `deputy wait ${unread.join(" ")} printed nothing: ${stderr}`);
    for (const { id, outcome, result } of JSON.parse(stdout).jobs) this.results.push({ id, outcome, text: result });
  }

  act(action, id, message) {
    if (action === "resume") return this.#run("workflow", "resume", "--detach", id);
    return this.#run(action, id, ...(message ? [message] : []));
  }

  async #run(...args) {
    const { exitCode, stdout, stderr } = await this.world.deputy(args);
    assert.equal(exitCode, 0, `deputy ${args.join(" ")}: ${stdout} ${stderr}`);
  }
}
