import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Component, Editor, isKeyRelease, matchesKey, Text, type TuiMainScreen } from "@earendil-works/pi-tui";

/** In a dialog, a selector or a list of completions, Esc means "close this". */
function isAtPrompt(focused: Component | null): boolean {
  return focused instanceof Editor ? !focused.isShowingAutocomplete() : focused !== null && "getText" in focused;
}

/** Calls `cancel` when Esc is pressed at the prompt. Returns the function that stops listening. */
export function onEscape({ ui }: ExtensionContext, cancel: () => void): () => void {
  let focused = (): Component | null => null;
  // A widget's factory is the only place where pi shows an extension its terminal without taking the focus.
  ui.setWidget("deputy-escape", (tui) => {
    // Both of pi's screens have this method, though their interface leaves it out.
    focused = () => (tui as TuiMainScreen).getFocusedComponent();
    return new Text();
  });
  ui.setWidget("deputy-escape", undefined);
  return ui.onTerminalInput((data) => {
    if (!matchesKey(data, "escape") || isKeyRelease(data) || !isAtPrompt(focused())) return undefined;
    cancel();
    return { consume: true };
  });
}
