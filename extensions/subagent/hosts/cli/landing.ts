import { messageOf } from "../../common/errors.ts";
import { paragraphs, withVisibleControls } from "../../common/text.ts";
import type { LandingAction } from "../../common/vocabulary.ts";
import { landJob } from "../../service/landing.ts";
import { describeLanding, hasFailed, landingJson } from "../../workspaces/landing/describe.ts";
import { StandaloneHost } from "../standalone.ts";
import { type Command, type Output, readArguments, UsageError } from "./command.ts";

const EXIT_CONFLICT = 3;

export const diff = landingCommand("diff", "Show the changes in a job's worktree that have not been applied");
export const apply = landingCommand("apply", "Merge the changes in a job's worktree into the checkout");
export const discard = landingCommand("discard", "Give up a job's worktree, which stays recoverable for a while");

function landingCommand(action: LandingAction, summary: string): Command {
  return {
    usage: `${action} ID`,
    summary,
    async run(args) {
      const [id] = readArguments(args, {}, 1).words;
      if (!id) throw new UsageError("Give the id of a job. `deputy doctor` lists the work that has not landed.");
      try {
        return await outputOf(action, id);
      } catch (error) {
        if (!args.includes("--json")) throw error;
        return { text: "", json: { id, status: "error", files: [], message: messageOf(error) }, exitCode: 1 };
      }
    },
  };
}

async function outputOf(action: LandingAction, id: string): Promise<Output> {
  const landing = await landJob(new StandaloneHost().runtime.jobs, action, id);
  return {
    text: paragraphs(describeLanding(landing, "shell"), withVisibleControls(landing.patch ?? "").trimEnd()),
    json: landingJson(landing, "shell"),
    exitCode: hasFailed(landing) ? EXIT_CONFLICT : 0,
  };
}
