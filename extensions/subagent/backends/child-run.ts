import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../common/errors.ts";
import { type Child, type Launch, Scratch, startChild } from "../process/child.ts";
import { mapFolder } from "../process/launcher.ts";
import type { BackendFacts, Ending, Failure, RunChannel, RunRequest } from "./backend.ts";
import { reported, STOPPED } from "./failures.ts";

/** How long a child that has answered may take to save its conversation and exit. */
const EXIT_GRACE_MS = 3000;

/** One child's run, for the backends that use a child once. The first ending that anyone gives it stands. */
export class ChildRun {
  readonly scratch: Scratch;
  private readonly request: RunRequest;
  private readonly result = Promise.withResolvers<Ending>();
  private child: Child | undefined;
  private isOver = false;
  private deadline: NodeJS.Timeout | undefined;
  /** Tells the child through its protocol that it is about to be ended. */
  cancel: (() => Promise<unknown>) | undefined;

  constructor(request: RunRequest) {
    this.request = request;
    this.scratch = new Scratch(request.settings.launcher !== undefined);
  }

  /** The working folder, as the child sees it. */
  get cwd(): string {
    return mapFolder(this.request.settings, this.request.cwd);
  }

  readonly finish = (ending: Ending): void => this.result.resolve(ending);

  start(command: string[], env: Launch["env"]): Child {
    if (this.isOver) throw new Error("The run ended before its child started.");
    const { settings } = this.request;
    this.child = startChild({
      command,
      cwd: this.cwd,
      env: { ...settings.env, ...env },
      scratch: this.scratch,
      launcher: settings.launcher,
    });
    return this.child;
  }

  /** Ends the run with `failure` unless the returned function is called in time. */
  expectHandshake(failure: () => Failure): () => void {
    this.deadline = setTimeout(() => this.finish(failure()), this.request.startupSeconds * 1000);
    return () => clearTimeout(this.deadline);
  }

  /** Runs `begin`, waits for an ending or a stop, and leaves no process behind. */
  async supervise(backend: BackendFacts, { signal }: RunChannel, begin: () => Promise<void>): Promise<Ending> {
    const stop = (): void => this.finish(STOPPED);
    signal.addEventListener("abort", stop);
    if (signal.aborted) stop();
    else begin().catch((error) => this.finish(reported(backend, messageOf(error))));
    const ending = await this.result.promise;
    this.isOver = true;
    clearTimeout(this.deadline);
    signal.removeEventListener("abort", stop);
    const { child } = this;
    if (!child) return ending;
    if (signal.aborted)
      await Promise.race([this.cancel?.().catch(() => {}), delay(EXIT_GRACE_MS, undefined, { ref: false })]);
    else if (ending.outcome === "success" || ending.outcome === "max_turns") {
      child.stdin.end();
      await Promise.race([child.exited, delay(EXIT_GRACE_MS, undefined, { ref: false })]);
    }
    await child.end();
    return ending;
  }
}

/** For a backend with no place for instructions. The heading also keeps a leading `/` from being read as a command. */
export function promptWithInstructions({ instructions, task, resume }: RunRequest): string {
  return `${resume || !instructions ? "" : `<instructions>\n${instructions}\n</instructions>\n\n`}Your task:\n${task}`;
}
