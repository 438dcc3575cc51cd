import { type Args, type ExtensionAPI, SettingsManager } from "@earendil-works/pi-coding-agent";

const EDITING_TOOLS = ["edit", "write"];
/** An extension that swaps pi's editing tools for this one has not stopped the model from writing. */
const REPLACEMENT_TOOL = "apply_patch";

/**
 * pi does not say who turned a tool off, and an extension may do it before ours has loaded. So this works out which
 * editing tools the user's flags and settings leave on, and takes it for an extension's doing when none is on now.
 */
export function extensionTookEditingTools(pi: ExtensionAPI, piArguments: Args): boolean {
  const canEdit = pi.getActiveTools().some((name) => EDITING_TOOLS.includes(name) || name === REPLACEMENT_TOOL);
  return !canEdit && EDITING_TOOLS.some((name) => userLeftOn(name, pi, piArguments));
}

function userLeftOn(tool: string, pi: ExtensionAPI, { tools = [], noTools, noBuiltinTools }: Args): boolean {
  // A tool that `--exclude-tools` names, or that a plain `--tools` list leaves out, is not registered at all.
  const isRegistered = pi.getAllTools().some(({ name }) => name === tool);
  if (!isRegistered || tools.includes(`-${tool}`)) return false;
  if (tools.includes(tool) || tools.includes(`+${tool}`)) return true;
  if (noTools || noBuiltinTools) return false;
  const { defaultTools } = pi.getSettings();
  return SettingsManager.inMemory({ defaultTools }).getDefaultTools()?.includes(tool) ?? true;
}
