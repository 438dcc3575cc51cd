import type { Place } from "../agents/folders.ts";
import type { PiParent } from "../backends/backend.ts";
import type { PiModels } from "../backends/pi/models.ts";
import type { Usage } from "../backends/usage.ts";
import type { Settings } from "../common/settings.ts";
import type { ConsentSource } from "./consent.ts";

/** A copy of the parent's conversation, taken when the call was made. */
export interface ParentConversation {
  /** The text of each message, with the oldest first. */
  messages: string[];
  summarise(messages: string, signal: AbortSignal): Promise<{ text: string; usage: Usage }>;
  contextWindow?: number;
}

/** All that the run path needs from a host. Only `parent` and plain values are used once the jobs have started. */
export interface Caller extends Place {
  /** The conversation that results belong to. */
  session: string;
  parent: PiParent;
  consent: ConsentSource;
  /** Whether somebody will answer a child's `ask_parent`. */
  canAnswer: boolean;
  piModels(settings: Settings): Promise<PiModels> | PiModels;
  /** Only a host that has a conversation to pass on provides this. */
  conversation?(): ParentConversation;
  /** The paths of the skills that the host has loaded, by name. */
  skills?(): Map<string, string>;
}
