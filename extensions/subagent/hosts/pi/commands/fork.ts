import { existsSync } from "node:fs";
import type { ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { oneLine } from "../../../common/text.ts";
import { FORK_MESSAGE } from "../session/entry-types.ts";
import { openSessions, type Session } from "../session/session.ts";
import { reportingErrors, say } from "./output.ts";

/** Does `work` in a clone of the conversation, or in the conversation itself when that is not saved. */
export async function inFork(
  session: Session,
  ctx: ExtensionCommandContext,
  agent: string,
  work: (session: Session, ctx: ExtensionContext) => Promise<void>,
): Promise<void> {
  const original = ctx.sessionManager.getSessionFile();
  const leaf = ctx.sessionManager.getLeafId();
  if (!leaf) return work(session, ctx);
  if (!original || !existsSync(original)) {
    if (ctx.hasUI)
      await say(ctx, "This conversation is not saved, so a fork could not be left again. The agent runs here instead.");
    return work(session, ctx);
  }
  const { cancelled } = await ctx.fork(leaf, {
    position: "at",
    async withSession(forked) {
      const next = openSessions.get(forked.sessionManager.getSessionId());
      if (!next) throw new Error("pi-deputy did not load in the forked session. Run the agent again.");
      const content = `This is a fork, made for ${agent}. The original is untouched. To get back, pick it in /resume, or run: pi --session ${session.id}`;
      await forked.sendMessage({ customType: FORK_MESSAGE, content, display: true }, { triggerTurn: false });
      if (forked.mode === "print") console.error(oneLine(content, 500));
      await reportingErrors(forked, next.ended, () => work(next, forked));
    },
  });
  if (cancelled) await say(ctx, `The fork was cancelled, so ${agent} did not run.`);
}
