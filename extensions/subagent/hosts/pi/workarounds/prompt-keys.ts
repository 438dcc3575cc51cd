import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
  type Component,
  Editor,
  isKeyRelease,
  type KeyId,
  matchesKey,
  Text,
  type TuiMainScreen,
} from "@earendil-works/pi-tui";

/** A dialog, a selector or a list of completions has its own use for keys: there, Esc means "close this". */
function isAtPrompt(focused: Component | null): boolean {
  return focused instanceof Editor ? !focused.isShowingAutocomplete() : focused !== null && "getText" in focused;
}

/** Calls `act` when the key is pressed at the prompt. Returns the function that stops listening. */
export function onKeyAtPrompt(
  { ui }: ExtensionContext,
  key: KeyId,
  act: () => void,
  isWanted: () => boolean = () => true,
): () => void {
  let focused = (): Component | null => null;
  // A widget's factory is the only place where pi shows an extension its terminal without taking the focus.
  ui.setWidget("deputy-keys", (tui) => {
    // Both of pi's screens have this method, though their interface leaves it out.
    focused = () => (tui as TuiMainScreen).getFocusedComponent();
    return new Text();
  });
  ui.setWidget("deputy-keys", undefined);
  return ui.onTerminalInput((data) => {
    if (!matchesKey(data, key) || isKeyRelease(data) || !isAtPrompt(focused()) || !isWanted()) return undefined;
    act();
    return { consume: true };
  });
}
