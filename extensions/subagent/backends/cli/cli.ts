import type { Exit, Scratch } from "../../process/child.ts";
import type { Environment } from "../../process/environment.ts";
import type { BackendFacts, Ending, RunEvent, RunRequest } from "../backend.ts";
import { EMPTY_ANSWER } from "../failures.ts";
import type { Rule } from "../patterns.ts";
import { addUsage, NO_USAGE, type Usage } from "../usage.ts";

/** The MCP server named `parent`, through which this one child reaches `ask_parent` and `message_parent`. */
export interface ParentServer {
  url: string;
  token: string;
}

export interface Setting {
  /** Its `thinking` is absent unless the CLI takes that level. */
  request: RunRequest;
  /** The working folder, as the CLI sees it. */
  cwd: string;
  scratch: Scratch;
  parent?: ParentServer;
  /** What `--version` prints. */
  version(): Promise<string>;
}

export interface Invocation {
  args: string[];
  stdin: string;
  env?: Environment;
  note?: string;
}

/** A coding CLI that runs one prompt and prints JSON lines. The driver does everything else. */
export interface Cli extends BackendFacts {
  /** Whether it prints something before it calls the model, so that silence at the start means trouble. */
  greets: boolean;
  takesParentServer?: boolean;
  /** Whether two that start together can trip over each other. */
  startsAlone?: boolean;
  /** For a CLI that waits out a usage limit in silence: finds the provider's words in a line of its stderr. */
  loggedError?: RegExp;
  /** Matches the failure with which it turns down an effort that the model lacks, before it has done anything. */
  refusedEffort?: RegExp;
  invoke(setting: Setting): Invocation | Promise<Invocation>;
  read(run: Reading): Reader;
}

export interface Reader {
  onRecord: Rule;
  /** For a CLI that has no final event, or that reports failure only as it exits. */
  onExit?(exit: Exit): void;
}

/** Absent values leave their flag out. */
export function option(flag: string, value: string | number | undefined): string[] {
  return value === undefined ? [] : [flag, String(value)];
}

/** Linux refuses a single argument or variable over 128 KiB. */
export function fitsInArgument(text: string): boolean {
  return Buffer.byteLength(text) < 30_000 && !text.includes("\0");
}

/** What a description says as it reads its CLI's output. */
export class Reading {
  readonly request: Pick<RunRequest, "resume" | "maxTurns">;
  readonly emit: (event: RunEvent) => void;
  readonly finish: (ending: Ending) => void;
  private id: string | undefined;
  private reported: Usage | undefined;
  /** What was said since the last tool call. */
  private closing = "";

  constructor(request: Reading["request"], emit: Reading["emit"], finish: Reading["finish"]) {
    this.request = request;
    this.emit = emit;
    this.finish = finish;
    this.reported = request.resume?.reported;
  }

  conversation(id: string): void {
    if (id === this.id) return;
    this.id = id;
    this.emit({ type: "conversation", conversation: { id, reported: this.reported } });
  }

  model(model: string | undefined): void {
    if (model) this.emit({ type: "model", model });
  }

  delta(delta: string): void {
    this.closing += delta;
    this.emit({ type: "text", delta });
  }

  message(text: string): void {
    this.closing += this.closing ? `\n\n${text}` : text;
    this.emit({ type: "message", text });
  }

  tool(name: string, input: unknown): void {
    this.closing = "";
    this.emit({ type: "tool", name, input });
  }

  toolEnd(): void {
    this.emit({ type: "tool_end" });
  }

  usage(usage: Partial<Usage>): void {
    this.emit({ type: "usage", usage });
  }

  /** For figures that count the whole conversation, earlier jobs included. */
  totals(totals: Partial<Usage>): void {
    const now = addUsage(NO_USAGE, totals);
    this.usage(addUsage(now, this.reported ?? NO_USAGE, -1));
    this.reported = now;
    if (this.id) this.emit({ type: "conversation", conversation: { id: this.id, reported: now } });
  }

  succeed(text: string = this.closing): void {
    this.finish(text.trim() ? { outcome: "success", text } : EMPTY_ANSWER);
  }
}
