import { type Static, Type } from "@sinclair/typebox";
import { Access, McpServers } from "../common/access.ts";
import { oneOf } from "../common/schema.ts";
import type { BackendSettings } from "../common/settings.ts";
import { Usage } from "./usage.ts";

export const FAILURES = [
  "error",
  "timeout",
  "max_turns",
  "stopped",
  "auth",
  "usage_limit",
  "no_account",
  "budget",
  "lost",
] as const;

export const Failure = Type.Object({ outcome: oneOf(FAILURES), cause: Type.String(), next: Type.String() });
export type Failure = Static<typeof Failure>;
export type Ending = { outcome: "success"; text: string } | Failure;
export type Outcome = Ending["outcome"];

/** An agent with every choice made. It holds no variables or keys, because it is stored for follow-ups. */
export const Brief = Type.Object({
  instructions: Type.String(),
  cwd: Type.String(),
  model: Type.Optional(Type.String()),
  thinking: Type.Optional(Type.String()),
  access: Access,
  maxTurns: Type.Optional(Type.Integer()),
  mcpServers: Type.Optional(McpServers),
  extensions: Type.Optional(Type.Array(Type.String())),
  inheritSkills: Type.Optional(Type.Boolean()),
  inheritMcpServers: Type.Optional(Type.Boolean()),
  inheritProjectContext: Type.Optional(Type.Boolean()),
});
export type Brief = Static<typeof Brief>;

/** A conversation that a backend can take up again. `reported` is its running total, where the backend counts that way. */
export const Conversation = Type.Object({ id: Type.String(), reported: Type.Optional(Usage) });
export type Conversation = Static<typeof Conversation>;

/** What a pi child takes over from the program that starts it. */
export interface PiParent {
  agentDir: string;
  /** Flags such as `--no-mcp`. */
  flags: string[];
  /** The extensions given with `-e`. */
  extensions: string[];
  /** Flags that only those, or the installed extensions, understand. */
  extensionFlags: string[];
  /** The parent's decision on the project in `folder`. */
  trust?: { folder: string; trusted: boolean };
}

export interface RunRequest extends Brief {
  task: string;
  resume?: Conversation;
  /** The job's private folder. It may not exist, and may not be writable. */
  folder: string;
  /** The checkout that `cwd` stands for: itself, unless it is in a worktree. */
  origin: string;
  /** With the account's variables merged into `env`. */
  settings: BackendSettings;
  startupSeconds: number;
  spareSeconds: number;
  parent: PiParent;
}

export type RunEvent =
  /** A sign of life and nothing more. */
  | { type: "alive" }
  | { type: "conversation"; conversation: Conversation }
  | { type: "model"; model: string }
  | { type: "text"; delta: string }
  /** Ends the message that the deltas were building. `text` replaces them. */
  | { type: "message"; text?: string }
  | { type: "tool"; name: string; input: unknown }
  | { type: "tool_end" }
  /** An increase, never a total. */
  | { type: "usage"; usage: Partial<Usage> }
  | { type: "note"; text: string }
  | { type: "progress"; text: string };

export const DIALOG_METHODS = ["select", "confirm", "input", "editor"] as const;

/** A question for the user from an extension inside a child. */
export interface Dialog {
  method: (typeof DIALOG_METHODS)[number];
  title: string;
  message?: string;
  options?: string[];
  placeholder?: string;
  prefill?: string;
  timeout?: number;
}

export interface RunChannel {
  signal: AbortSignal;
  emit(event: RunEvent): void;
  /** Resolves with the parent's answer. Absent when there is nobody to answer. */
  askParent?: (question: string) => Promise<string>;
  /** Resolves with undefined when the user declines, or is not there. */
  askUser(dialog: Dialog): Promise<string | boolean | undefined>;
  /** From now on, messages go to `steer`. One that it turns down with false becomes the next turn. */
  acceptSteering(steer: (message: string) => boolean): void;
}

export interface Supports {
  steer: boolean;
  resume: boolean;
  /** Whether `read-only` is enforced, rather than asked for. */
  readOnly: boolean;
  toolLists: boolean;
  /** The levels that it takes. */
  thinking: readonly string[];
  maxTurns: boolean;
  cost: boolean;
}

/** What is known about a backend without loading or starting it. */
export interface BackendFacts {
  name: string;
  defaultModel?: string;
  supports: Supports;
  /** Instructions, as the end of "To install it, …" and "To sign in, …". */
  install: string;
  login: string;
  /** Arguments with which it exits with 0 when it is signed in, and calls no model. */
  loginCheck?: string[];
  /** A variable that must be set. */
  needs?: string;
  /** The instruction files and skill folders that it finds in a project by itself. */
  finds: string[];
  /** Programs to try, in order, unless the settings name one. */
  programs(): string[][];
}

export interface Backend extends BackendFacts {
  /** Failure is the result, not an exception. On abort, it resolves once the child's processes are gone. */
  run(request: RunRequest, channel: RunChannel): Promise<Ending>;
}
