import { join } from "node:path";
import { type ExtensionAPI, getDocsPath } from "@earendil-works/pi-coding-agent";
import { isInside, PACKAGE_ROOT } from "../../../common/paths.ts";
import { realPathOf } from "../../../process/real-path.ts";
import type { Assignment } from "../protocol.ts";

/** Every request of the job pays for the system prompt, so this leaves out what the agent declines or has no use for. */
export function trimSystemPrompt(pi: ExtensionAPI, { inheritSkills, inheritProjectContext }: Assignment): void {
  pi.on("before_agent_start", ({ systemPromptOptions: prompt }) => {
    prompt.skills = inheritSkills ? prompt.skills.filter(({ filePath }) => !isAboutDelegating(filePath)) : [];
    if (!inheritProjectContext) prompt.contextFiles = [];
    // This takes the place of pi's long index of its manual, which a custom prompt does not have.
    if (!prompt.customPrompt)
      prompt.sections.docs = `Only for a task about pi itself, read its manual in ${getDocsPath()}, and ../examples from there.`;
  });
}

/** This package's own skills are for the agent that delegates. */
function isAboutDelegating(skillFile: string): boolean {
  return isInside(realPathOf(join(PACKAGE_ROOT, "skills")), realPathOf(skillFile));
}
