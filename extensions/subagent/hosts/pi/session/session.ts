import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { loadCatalog } from "../../../agents/catalog.ts";
import { tokensOf } from "../../../backends/usage.ts";
import type { AskUser } from "../../../jobs/execute.ts";
import type { Job } from "../../../jobs/job.ts";
import { modelOf } from "../../../jobs/record.ts";
import type { Caller } from "../../../plans/caller.ts";
import type { PreparedPlan } from "../../../plans/prepare.ts";
import { Runtime } from "../../../service/runtime.ts";
import { Workflows } from "../../../service/workflows.ts";
import type { Run } from "../../../workflows/run.ts";
import { relayUpdates } from "../bridge/methods.ts";
import { HAS_JOBS, processState } from "../register/loader.ts";
import { showWidget } from "../views/widget.ts";
import { callerOf, consentOf } from "./caller.ts";
import { Dialogs } from "./dialogs.ts";
import { sharedPool } from "./early-start.ts";
import { Notices } from "./notices.ts";

/** Ties the process's jobs to one pi session, from first use until that session ends. */
export class Session {
  readonly pi: ExtensionAPI;
  readonly id: string;
  readonly runtime: Runtime;
  readonly workflows: Workflows;
  readonly dialogs: Dialogs;
  /** Jobs that a tool or command is drawing, and that the widget leaves out. */
  readonly onScreen = new Set<Job>();
  private readonly end = new AbortController();
  private readonly ctx: ExtensionContext;
  private readonly notices: Notices;
  private readonly cleanups: (() => void)[];
  private isMarked = false;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    processState.runtime ??= new Runtime(getAgentDir(), sharedPool());
    processState.workflows ??= new Workflows(processState.runtime);
    this.pi = pi;
    this.ctx = ctx;
    this.id = ctx.sessionManager.getSessionId();
    this.runtime = processState.runtime;
    this.workflows = processState.workflows;
    this.dialogs = new Dialogs(ctx, this.ended);
    this.notices = new Notices(this, ctx);
    const { dialogs, runtime } = this;
    const askUser: AskUser = ctx.hasUI ? (...question) => dialogs.relay(...question) : () => undefined;
    runtime.askUser = askUser;
    this.cleanups = [
      () => this.notices.close(),
      showWidget(this, ctx),
      relayUpdates(this),
      () => {
        if (runtime.askUser === askUser) runtime.askUser = () => undefined;
      },
    ];
    processState.sessions.set(this.id, this);
  }

  /** Once this fires, `pi` and every `ctx` of this session throw on use. */
  get ended(): AbortSignal {
    return this.end.signal;
  }

  detach(): void {
    this.end.abort();
    for (const cleanup of this.cleanups.splice(0)) cleanup();
    processState.sessions.delete(this.id);
  }

  /** Delivers what ended, or was lost, while this conversation was closed. */
  catchUp(): void {
    this.isMarked = true;
    this.runtime.jobs.loadUndelivered(this.id);
    this.notices.deliverQuietly();
  }

  /** Parses the agent files while the model is still writing its call. */
  readAhead(): void {
    loadCatalog({ cwd: this.ctx.cwd, agentDir: getAgentDir() }, "user", {});
  }

  /** With `mayAsk` false, no dialog opens. */
  caller(
    ctx: ExtensionContext = this.ctx,
    { mayAsk = true, signal }: { mayAsk?: boolean; signal?: AbortSignal } = {},
  ): Caller {
    const select =
      mayAsk && ctx.hasUI
        ? (title: string, options: string[]) => this.dialogs.select(title, options, signal)
        : undefined;
    return callerOf(this.pi, ctx, consentOf(ctx.cwd, select));
  }

  start(plan: PreparedPlan, caller: Caller): Run {
    this.mark();
    return this.runtime.start(plan, caller);
  }

  mark(): void {
    if (!this.isMarked) this.pi.appendEntry(HAS_JOBS);
    this.isMarked = true;
  }

  /** A wait that outlived its session would take a result that it can no longer deliver, so this one ends with it. */
  async collect(jobs: Job[], until: "all" | "any", interrupt?: AbortSignal): Promise<Job[]> {
    const told = await this.runtime.jobs.collect(jobs, until, { interrupt, abandon: this.ended });
    this.charge(told);
    return told;
  }

  /** For jobs that are being shown in this conversation. Returns those that had news. */
  markDelivered(jobs: Job[]): Job[] {
    const told = this.ended.aborted ? [] : this.runtime.jobs.markDelivered(jobs);
    this.charge(told);
    return told;
  }

  /** Puts the cost of jobs into pi's footer. Given only jobs that were just told, it counts each once. */
  private charge(told: Job[]): void {
    for (const { record, isOver } of told) {
      const { cost, ...tokens } = record.usage;
      if (!isOver || this.ended.aborted || tokensOf(record.usage) + cost === 0) continue;
      const [provider = "", ...model] = modelOf(record).split(record.spec.backend === "pi" ? "/" : ":");
      const usage = {
        ...tokens,
        totalTokens: tokensOf(record.usage),
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: cost },
      };
      this.pi.appendUsage({
        kind: "subagent",
        provider,
        model: model.join("/") || provider,
        usage,
        note: `${record.spec.agent} ${record.id}`,
      });
    }
  }
}
