import { Refusal } from "../common/errors.ts";
import type { Job } from "../jobs/job.ts";
import type { Caller } from "../plans/caller.ts";
import type { PreparedPlan } from "../plans/prepare.ts";
import type { RunRecord } from "../workflows/record.ts";
import type { Runtime } from "./runtime.ts";

export interface WorkflowRequest {
  name: string;
  task?: string;
  inputs?: Record<string, unknown>;
}

/** A workflow that has passed every check and has consent. This is all that a dry run does. */
export interface PreparedWorkflow {
  plan: PreparedPlan;
  source: Pick<RunRecord, "name" | "description" | "plan" | "file" | "cwd">;
  /** What its result must say, such as that the file has changed. */
  notes: string[];
  /** The run that it goes on from. */
  earlier?: RunRecord;
}

export interface WorkflowStart {
  /** Lets `detachBackground` decide, unless `caller.detached` does. */
  inBackground?: boolean;
  /** The user approves what the earlier run stopped at. Never set this on a model's word. */
  isApproved?: boolean;
  signal?: AbortSignal;
}

/** What every host calls for saved workflows and stored runs. */
export class Workflows {
  readonly runtime: Runtime;

  constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  async prepare({ name }: WorkflowRequest, _caller: Caller): Promise<PreparedWorkflow> {
    throw new Refusal("not_found", `There is no workflow "${name}".`);
  }

  /** Goes on from the latest attempt at this run, in the run's own folder. The new attempt gets an id of its own. */
  async prepareResume(id: string, _caller: Caller): Promise<PreparedWorkflow> {
    throw new Refusal("not_found", `There is no run "${id}".`);
  }

  /**
   * Returns the run's head job, which has the run's id and is waited for, shown and stopped like any job. An approval
   * is a `confirm` dialog through `runtime.askUser`, or the head job's question when it is detached.
   */
  async start({ source }: PreparedWorkflow, _caller: Caller, _options: WorkflowStart = {}): Promise<Job> {
    throw new Refusal("not_found", `There is no workflow "${source.name}".`);
  }

  /** The run as it is now, whichever process has it. The start of its id is enough. */
  show(id: string): RunRecord {
    throw new Refusal("not_found", `There is no run "${id}".`);
  }

  /** The stored runs, newest first. With `cwd`, only those that were started in that folder. */
  list(_cwd?: string): RunRecord[] {
    return [];
  }
}
