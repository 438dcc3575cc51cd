import { Type } from "@sinclair/typebox";
import { STOPPED } from "../../backends/failures.ts";
import { messageOf } from "../../common/errors.ts";
import { resolveTyped } from "../../common/paths.ts";
import { oneOf } from "../../common/schema.ts";
import { oneLine } from "../../common/text.ts";
import { ISOLATIONS } from "../../common/vocabulary.ts";
import type { Job } from "../../jobs/job.ts";
import type { Jobs } from "../../jobs/jobs.ts";
import { remarkTexts } from "../../jobs/remarks.ts";
import { headline } from "../../jobs/report.ts";
import { checkFrom } from "../../plans/checks.ts";
import type { ConsentSource } from "../../plans/consent.ts";
import { type Step, singleStep } from "../../plans/plan.ts";
import { checkFollowUp, refuseInsideSubagent, StandaloneHost } from "../standalone.ts";
import { PLACE_FLAGS } from "./catalog.ts";
import {
  ANY_NUMBER,
  type Command,
  type Output,
  readArguments,
  switchFlag,
  textFlag,
  UsageError,
  warn,
} from "./command.ts";
import { OWN_FORM, RUNNER_FORM, type RunForm } from "./run-forms.ts";
import { refusalOf, resultOf } from "./run-result.ts";
import { readTask } from "./run-task.ts";

const FLAGS = {
  ...PLACE_FLAGS,
  agent: textFlag,
  prompt: Type.String(),
  "prompt-file": textFlag,
  file: Type.Array(textFlag),
  timeout: textFlag,
  cli: textFlag,
  model: textFlag,
  effort: textFlag,
  account: textFlag,
  resume: textFlag,
  isolation: oneOf(ISOLATIONS),
  sandbox: switchFlag,
  "add-dir": Type.Array(textFlag),
  check: Type.Array(textFlag),
  list: switchFlag,
  "yes-project-agents": switchFlag,
};

export const run = runCommand(OWN_FORM);
/** Flags with no command before them, as scripts written for the sub-agents-skills runner give them. */
export const runnerScript = runCommand(RUNNER_FORM);

function runCommand(form: RunForm): Command {
  return {
    usage: `run --agent NAME [--prompt TEXT | --prompt-file FILE | < FILE] [--file PATH]… [--cwd DIR] [--timeout MS]
    [--cli BACKEND] [--model MODEL] [--effort LEVEL] [--account NAME] [--resume ID] [--agents-dir DIR]
    [--isolation none|worktree|shared-worktree]
    [--sandbox] [--add-dir DIR]… [--check COMMAND] [--scope user|project|both] [--yes-project-agents] [--list]`,
    summary: "Run an agent, and print its result as one JSON object",
    async run(args) {
      try {
        return await runAgent(args, form);
      } catch (error) {
        warn(`deputy: ${messageOf(error)}`);
        return refusalOf(error, form);
      }
    },
  };
}

async function runAgent(args: string[], form: RunForm): Promise<Output> {
  const { flags, words } = readArguments(args, FLAGS, ANY_NUMBER);
  if (words.length > 0) throw new UsageError(`"${words[0]}" was not expected. Give the task with --prompt, in quotes.`);
  if (flags.timeout && !/^[1-9]\d{0,8}$/.test(flags.timeout))
    throw new UsageError("--timeout takes milliseconds, in up to nine digits: 600000 is ten minutes.");
  if (flags.check && flags.check.length > 1) throw new UsageError("Give --check once. Join commands with &&.");
  if (flags.list) return { text: "", json: await form.list(flags), format: form.format };
  refuseInsideSubagent();
  if (!flags.agent && !flags.resume) throw new UsageError("Name an agent with --agent. `deputy list` shows them.");
  const thinking = flags.effort && form.effort(flags.effort);
  const { task, notes } = await readTask(flags);
  notes.forEach(warn);
  const step: Step = {
    agent: flags.agent,
    task,
    note: notes.join(" ") || undefined,
    backend: flags.cli,
    model: flags.model,
    modelStyle: form.modelStyle,
    thinking,
    account: flags.account,
    sandbox: flags.sandbox,
    check: checkFrom("user", flags.check?.[0]),
    addDirs: flags["add-dir"]?.map((folder) => resolveTyped(process.cwd(), folder)),
    timeoutSeconds: flags.timeout ? Number(flags.timeout) / 1000 : undefined,
    mayRaiseLimits: true,
  };
  const host = new StandaloneHost();
  const { runtime } = host;
  const usual = host.caller(form.place(flags), false);
  // Naming an agent is consent to it, unless it asks for `yolo` or launches commands, which its name does not tell.
  const given: ConsentSource["given"] = ({ kind, risky }) =>
    flags["yes-project-agents"] === true || (kind === "agent" && !risky);
  const caller = {
    ...usual,
    consent: { ...usual.consent, given, howTo: `${usual.consent.howTo} Or add --yes-project-agents.` },
  };
  try {
    if (flags.resume) checkFollowUp(runtime, flags.resume, step, flags.isolation);
    const started = flags.resume
      ? await runtime.followUp(flags.resume, step, caller)
      : runtime.start(
          await runtime.prepare(singleStep(step, { scope: flags.scope ?? "both", isolation: flags.isolation }), caller),
          caller,
        );
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
      process.on(signal, () => started.stop({ ...STOPPED, cause: `deputy got ${signal}.` }));
    const [job] = started.jobs as [Job];
    await reportingProgress(job, runtime.jobs, runtime.jobs.collect([job], "all"));
    await job.saved();
    for (const line of [...remarkTexts(job, "shell"), headline(job.record)]) warn(line);
    return resultOf(job, form);
  } finally {
    await runtime.close("deputy exited.");
  }
}

async function reportingProgress(job: Job, jobs: Jobs, done: Promise<unknown>): Promise<void> {
  let shown = 0;
  const show = (): void => {
    for (const { kind, text } of job.log.entries.slice(shown))
      if (kind === "tool" || kind === "progress" || kind === "approval") warn(`→ ${oneLine(text)}`);
    shown = job.log.entries.length;
  };
  warn(headline(job.record));
  const unsubscribe = jobs.subscribe(show);
  await done;
  unsubscribe();
  show();
}
