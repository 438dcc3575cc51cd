import type { ExtensionFactory } from "@earendil-works/pi-coding-agent";
import { CHILD_MARKER } from "./common/vocabulary.ts";
import { loadEntry } from "./compiled.ts";

async function loadExtension(): Promise<ExtensionFactory> {
  // A child may have this package installed too, and there it does nothing.
  if (process.env[CHILD_MARKER]) return () => {};
  const { createExtension } = await loadEntry("register");
  return createExtension(() => loadEntry("parts"));
}

export default await loadExtension();
