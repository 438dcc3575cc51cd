import type { Dialog } from "../backends/backend.ts";

/** Undefined when there is nobody to ask. The promise gives undefined when the user declines. */
export type AskUser = (
  agent: string,
  dialog: Dialog,
  signal: AbortSignal,
) => Promise<string | boolean | undefined> | undefined;
