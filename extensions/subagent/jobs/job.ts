import type { Failure, RunEvent } from "../backends/backend.ts";
import { addUsage } from "../backends/usage.ts";
import { messageOf } from "../common/errors.ts";
import { clip, oneLine } from "../common/text.ts";
import { Claims } from "./claims.ts";
import { advance, isUndelivered, type Life, type LifeEvent } from "./lifecycle.ts";
import { JobLog } from "./log.ts";
import type { JobRecord } from "./record.ts";
import type { JobStore } from "./store.ts";

/** How much partial text a crash can cost. */
const SAVE_DELAY_MS = 1000;
const MAX_NOTES = 20;

export type Delivery = "answered" | "steered" | "held";

export interface JobHooks {
  store: JobStore;
  redact(text: string): string;
  /** Called after each change of `life`, and after each save. */
  changed(job: Job): void;
}

/** One job as it lives: its record, its log, and the messages on their way to it. */
export class Job {
  readonly record: JobRecord;
  readonly log: JobLog;
  readonly ended: Promise<void>;
  readonly redact: (text: string) => string;
  /** Calls that are waiting for this job, and will deliver its result themselves. */
  readonly waiters = new Claims();
  /** Runs that keep its result back until their other jobs have ended too. */
  readonly holds = new Claims();
  currentTool: string | undefined;
  lastHeardAt = Date.now();
  /** Why the last save failed. */
  saveError: string | undefined;
  /** Messages that the backend has not taken yet. */
  readonly inbox: string[] = [];
  private readonly hooks: JobHooks;
  private readonly abort = new AbortController();
  private readonly end = Promise.withResolvers<void>();
  private steer: ((message: string) => boolean) | undefined;
  private answer: ((message: string) => void) | undefined;
  private lastQuestion: Promise<unknown> = Promise.resolve();
  private saving: Promise<void> = Promise.resolve();
  private unsavedChanges = 0;
  private saveTimer: NodeJS.Timeout | undefined;
  private savedText: string | undefined;
  private savedEntries: number;

  constructor(record: JobRecord, hooks: JobHooks, log: JobLog = new JobLog(hooks.redact)) {
    this.record = record;
    this.hooks = hooks;
    this.redact = hooks.redact;
    this.log = log;
    this.savedEntries = log.entries.length;
    this.savedText = log.text;
    this.ended = this.end.promise;
    if (record.life.phase === "ended") this.end.resolve();
  }

  get id(): string {
    return this.record.id;
  }

  get life(): Life {
    return this.record.life;
  }

  get isOver(): boolean {
    return this.life.phase === "ended";
  }

  get signal(): AbortSignal {
    return this.abort.signal;
  }

  /** Nothing about it is left that the store does not have. */
  get isFiled(): boolean {
    return this.isOver && !isUndelivered(this.life) && this.unsavedChanges === 0 && !this.saveError;
  }

  get answerPath(): string {
    return this.hooks.store.answerPath(this.id);
  }

  /** The only place where `life` changes. False when the event did not apply. */
  apply(event: LifeEvent): boolean {
    const before = this.life;
    const life = advance(before, event);
    if (life === before) return false;
    this.record.life = life;
    if (event.type === "start") this.record.startedAt = this.lastHeardAt = Date.now();
    if (life.phase === "stopping") this.abort.abort();
    if (life.phase !== "asking" && event.type !== "answer") this.answer?.("The job is ending.");
    if (life.phase === "ended" && before.phase !== "ended") {
      this.record.endedAt = Date.now();
      this.currentTool = undefined;
      if (this.inbox.length > 0) this.note(`It ended before it read this message: ${this.inbox.splice(0).join(" / ")}`);
      this.end.resolve();
    }
    this.save();
    this.hooks.changed(this);
    return true;
  }

  stop(reason: Failure): Promise<void> {
    this.apply({ type: "stop", reason });
    return this.ended;
  }

  note(text: string): void {
    const { notes } = this.record;
    const line = oneLine(this.redact(text), 500);
    if (!notes.includes(line) && notes.length < MAX_NOTES) notes.push(line);
  }

  recordUserMessage(text: string): void {
    this.record.userMessages = [...(this.record.userMessages ?? []), clip(this.redact(text), 2000)];
    this.save();
  }

  receive(event: RunEvent): void {
    const { record, log } = this;
    if (this.isOver) return;
    this.lastHeardAt = Date.now();
    switch (event.type) {
      case "alive":
        return;
      case "text":
        log.streaming += event.delta;
        break;
      case "message":
        log.endMessage(event.text);
        break;
      case "tool":
        log.addToolCall(event.name, event.input);
        this.currentTool = log.entries.at(-1)?.text;
        break;
      case "tool_end":
        this.currentTool = undefined;
        return;
      case "usage":
        record.usage = addUsage(record.usage, event.usage);
        break;
      case "model":
        record.model = event.model;
        break;
      case "conversation":
        record.conversation = event.conversation;
        // At once: a job that is lost without it cannot be continued.
        this.save();
        return;
      case "note":
        this.note(event.text);
        break;
      case "progress":
        record.progress = [...record.progress.slice(-4), oneLine(this.redact(event.text), 500)];
        log.add("progress", event.text);
        break;
    }
    this.saveTimer ??= setTimeout(() => this.save(), SAVE_DELAY_MS).unref();
  }

  /** Questions asked side by side are put to the parent one after another. */
  ask(question: string): Promise<string> {
    const answered = this.lastQuestion.then(
      () =>
        new Promise<string>((resolve) => {
          this.answer = resolve;
          this.log.add("question", question);
          if (!this.apply({ type: "ask", question: clip(this.redact(question), 8000) })) resolve("The job is ending.");
        }),
    );
    this.lastQuestion = answered;
    return answered;
  }

  /** Answers the open question, or steers the run, or is held until the backend can take it. */
  message(text: string): Delivery {
    this.log.add("message", text);
    if (this.apply({ type: "answer" })) {
      this.lastHeardAt = Date.now();
      this.answer?.(text);
      return "answered";
    }
    if (this.steer?.(text)) return "steered";
    this.inbox.push(text);
    return "held";
  }

  acceptSteering(steer: ((message: string) => boolean) | undefined): void {
    this.steer = steer;
    if (steer) this.inbox.push(...this.inbox.splice(0).filter((message) => !steer(message)));
  }

  /** Resolves when the store has everything up to now, or has failed to take it. */
  saved(): Promise<void> {
    return this.saving;
  }

  /** Writes in the background, and merges the changes that pile up behind a write. */
  save(): void {
    clearTimeout(this.saveTimer);
    this.saveTimer = undefined;
    if (++this.unsavedChanges === 1) this.saving = this.writeUntilCurrent();
  }

  private async writeUntilCurrent(): Promise<void> {
    while (this.unsavedChanges > 0) {
      await new Promise(setImmediate);
      const changes = this.unsavedChanges;
      const { text } = this.log;
      const entries = this.log.entries.slice(this.savedEntries);
      try {
        await this.hooks.store.save(this.record, text === this.savedText ? undefined : text, entries);
        this.savedText = text;
        this.savedEntries += entries.length;
        this.saveError = undefined;
      } catch (error) {
        this.saveError = messageOf(error);
      }
      this.unsavedChanges -= changes;
    }
    this.hooks.changed(this);
  }
}
