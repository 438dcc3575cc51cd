import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../../common/errors.ts";
import { printable } from "../../../common/text.ts";
import type { Session } from "../session/session.ts";

/** Print mode shows only the model's replies, and redirects `process.stdout.write` to stderr. */
export function printToStdout(text: string): Promise<void> {
  const { write } = Object.getPrototypeOf(process.stdout) as NodeJS.WriteStream;
  return new Promise((resolve) =>
    write.call(process.stdout, `${process.stdout.isTTY ? printable(text) : text}\n`, "utf8", () => resolve()),
  );
}

/** Tells the user something, in whichever mode pi is. */
export async function say(ctx: ExtensionContext, text: string): Promise<void> {
  if (ctx.hasUI) ctx.ui.notify(printable(text));
  else if (ctx.mode === "print") await printToStdout(text);
  else console.error(printable(text));
}

export async function reportingErrors(
  session: Session,
  ctx: ExtensionContext,
  command: () => Promise<void>,
): Promise<void> {
  const { hasUI, ui } = ctx;
  try {
    await command();
  } catch (error) {
    if (session.ended.aborted) throw error;
    const text = printable(messageOf(error));
    if (hasUI) return ui.notify(text, "error");
    console.error(text);
    process.exitCode = 1;
  }
}
