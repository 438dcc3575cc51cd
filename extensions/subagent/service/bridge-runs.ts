import { STOPPED } from "../backends/failures.ts";
import { Refusal } from "../common/errors.ts";
import { oneLine } from "../common/text.ts";
import { newId } from "../jobs/jobs.ts";
import type { Caller } from "../plans/caller.ts";
import type { Definition } from "../workflows/definition.ts";
import type { Run } from "../workflows/run.ts";
import type { Runtime, StartOptions } from "./runtime.ts";

export interface Workflow extends Definition {
  run: Run;
  /** Where the caller wants its snapshots kept. */
  runsDir?: string;
  /** How far it had got at the last update sent, which may have been in an earlier session. */
  announced?: string;
}

/** The named runs of this process, which other extensions start and look up by id. */
export class BridgeRuns {
  private readonly runtime: Runtime;
  private readonly byId = new Map<string, Workflow>();

  constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  get all(): Workflow[] {
    return [...this.byId.values()];
  }

  get running(): Workflow[] {
    return this.all.filter(({ run }) => run.status === "running");
  }

  get(id: string): Workflow {
    const workflow = this.byId.get(id);
    if (!workflow)
      throw new Refusal(
        "not_found",
        `This process has no run "${oneLine(id, 60)}". Check the id; a run does not outlast pi.`,
      );
    return workflow;
  }

  async spawn(definition: Definition, caller: Caller, runsDir?: string, resuming?: StartOptions): Promise<Workflow> {
    const plan = await this.runtime.prepare(definition.plan, caller, definition.problems);
    const run = this.runtime.start(plan, caller, { ...resuming, workflow: newId("wf") });
    const workflow = { ...definition, run, runsDir, announced: undefined };
    this.byId.set(run.id, workflow);
    return workflow;
  }

  resume(id: string, caller: Caller, reuseCompleted: boolean): Promise<Workflow> {
    const earlier = this.get(id);
    if (earlier.run.status === "running")
      throw new Refusal("invalid", `${id} is still running. Stop it, or wait for it to end.`);
    return this.spawn(earlier, caller, earlier.runsDir, { resumes: earlier.run, reuseCompleted });
  }

  stop(id: string): void {
    void this.get(id).run.stop({ ...STOPPED, cause: "The workflow was stopped." });
  }
}
