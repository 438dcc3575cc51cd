import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../../common/errors.ts";
import { printable } from "../../../common/text.ts";
import { printToStdout } from "../workarounds/stdout.ts";

/** Tells the user something, in whichever mode pi is. */
export async function say(ctx: ExtensionContext, text: string): Promise<void> {
  if (ctx.hasUI) ctx.ui.notify(printable(text));
  else if (ctx.mode === "print") await printToStdout(text);
  else console.error(printable(text));
}

/** Without a user it goes to stderr, since stdout is for the answer. */
export function sayWarning(ctx: ExtensionContext, text: string): void {
  if (ctx.hasUI) ctx.ui.notify(printable(text), "warning");
  else console.error(printable(text));
}

/** Without a user, an error also sets pi's exit code. */
export function sayError({ hasUI, ui }: Pick<ExtensionContext, "hasUI" | "ui">, text: string): void {
  if (hasUI) {
    ui.notify(printable(text), "error");
    return;
  }
  console.error(printable(text));
  process.exitCode = 1;
}

/** An error is thrown on only when the session has ended, since its `ctx` can then show nothing. */
export async function reportingErrors(
  ctx: ExtensionContext,
  sessionEnded: AbortSignal,
  command: () => Promise<void>,
): Promise<void> {
  try {
    await command();
  } catch (error) {
    if (sessionEnded.aborted) throw error;
    sayError(ctx, messageOf(error));
  }
}
