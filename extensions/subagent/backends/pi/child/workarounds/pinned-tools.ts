import type { BuildSystemPromptOptions, ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** pi ignores a name that it does not know. */
const NO_SUCH_TOOL = "no such tool";

/**
 * Lets the extensions that run after this one turn tools off for the coming request, but not on, as pi's MCP extension
 * would with `codemode`. pi takes `selectedTools` as final once it differs from what it was, which the extra name ensures.
 */
export function pinTools(pi: ExtensionAPI, options: BuildSystemPromptOptions): void {
  let selected = [...pi.getActiveTools(), NO_SUCH_TOOL];
  Object.defineProperty(options, "selectedTools", {
    get: () => {
      const active = pi.getActiveTools();
      selected = selected.filter((name) => name === NO_SUCH_TOOL || active.includes(name));
      return selected;
    },
    set: (names: string[]) => {
      selected = names;
    },
  });
}
