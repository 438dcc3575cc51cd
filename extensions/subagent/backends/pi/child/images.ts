import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Assignment, SIGNALS } from "../protocol.ts";

/** pi leaves out an image that it cannot send, and tells only the model. This tells the parent too. */
export function reportUnseenImages(pi: ExtensionAPI, ctx: ExtensionContext, { images = [] }: Assignment): void {
  if (images.length === 0) return;
  const note = (text: string): void => ctx.ui.setStatus(SIGNALS.note, text);
  const unseen = `the agent did not see: ${images.map(({ name }) => name).join(", ")}`;
  const { model } = ctx;
  if (model && !model.input.includes("image"))
    note(`${model.provider}/${model.id} cannot take images, so ${unseen}. Choose a model that can.`);
  else if (pi.getSettings().images?.blockImages) note(`pi's setting images.blockImages is on, so ${unseen}.`);

  let isTask = true;
  pi.on("message_end", ({ message }) => {
    if (!isTask || message.role !== "user" || typeof message.content === "string") return;
    isTask = false;
    const lost = images.length - message.content.filter(({ type }) => type === "image").length;
    if (lost > 0) note(`pi could not read or shrink ${lost} of the task's images, and left that out. Save it anew.`);
  });
}
