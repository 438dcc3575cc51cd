import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** pi's terminal handles these itself, and `getCommands` leaves them out. */
export const BUILT_IN_COMMANDS = `arminsayshi bug changelog clone compact copy debug dementedelves export fork hotkeys
  import login logout model name new quit radius reload resume scoped-models session settings share thinking tree
  trust`.split(/\s+/);

/** pi reads the commands for its menu again whenever a completion provider is added, even one that changes nothing. */
export function refreshCommandMenu(ctx: ExtensionContext): void {
  ctx.ui.addAutocompleteProvider((provider) => provider);
}

/** pi ends a command's name only at a space, and a template's at any white space, so this reaches the template. */
export function passToTemplate(pi: ExtensionAPI, name: string, text: string): void {
  pi.sendUserMessage(`/${name}\n${text}`, { expandPromptTemplates: true, deliverAs: "followUp" });
}
