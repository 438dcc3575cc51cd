import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { onKeyAtPrompt } from "../workarounds/prompt-keys.ts";

/** The key that moves every foreground call to the background. pi listens for it only while there is such a call. */
export class BackgroundKey {
  private readonly ctx: ExtensionContext;
  private readonly calls = new Set<AbortController>();
  private stopListening: (() => void) | undefined;

  constructor(ctx: ExtensionContext) {
    this.ctx = ctx;
  }

  /** `pressed` fires when the user presses the key, at any time until `release` is called. */
  listen(): { pressed: AbortSignal; release(): void } {
    const call = new AbortController();
    this.calls.add(call);
    if (this.ctx.mode === "tui") this.stopListening ??= this.takeKey();
    return { pressed: call.signal, release: () => this.release(call) };
  }

  readonly moveAll = (): void => {
    for (const call of this.calls) call.abort();
  };

  private takeKey(): () => void {
    // pi uses the key to move the cursor left, which it still does when there is text to move through.
    return onKeyAtPrompt(this.ctx, "ctrl+b", this.moveAll, () => this.ctx.ui.getEditorText() === "");
  }

  private release(call: AbortController): void {
    this.calls.delete(call);
    if (this.calls.size > 0) return;
    this.stopListening?.();
    this.stopListening = undefined;
  }
}
