import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { Type } from "@sinclair/typebox";
import { STOPPED } from "../../backends/failures.ts";
import { NO_USAGE } from "../../backends/usage.ts";
import { isRefusal, messageOf } from "../../common/errors.ts";
import { readStreamedText } from "../../common/files.ts";
import { LIMITS } from "../../common/limits.ts";
import { oneOf } from "../../common/schema.ts";
import { oneLine } from "../../common/text.ts";
import { THINKING_LEVELS } from "../../common/vocabulary.ts";
import type { Job } from "../../jobs/job.ts";
import { jobJson } from "../../jobs/json.ts";
import { failureOf } from "../../jobs/lifecycle.ts";
import { remarkTexts } from "../../jobs/remarks.ts";
import { headline } from "../../jobs/report.ts";
import type { ConsentSource } from "../../plans/consent.ts";
import { type Step, singleStep } from "../../plans/plan.ts";
import { checkFollowUp, placeOf, refuseInsideSubagent, StandaloneHost } from "../standalone.ts";
import { openCatalog, PLACE_FLAGS } from "./agents.ts";
import { type Command, type Output, readArguments, switchFlag, textFlag, UsageError, warn } from "./command.ts";

const EXIT_TIMEOUT = 124;
const EXIT_MISSING_PROGRAM = 127;

const FLAGS = {
  ...PLACE_FLAGS,
  agent: textFlag,
  prompt: Type.String(),
  "prompt-file": textFlag,
  timeout: textFlag,
  cli: textFlag,
  model: textFlag,
  effort: oneOf(THINKING_LEVELS),
  account: textFlag,
  resume: textFlag,
  list: switchFlag,
  "yes-project-agents": switchFlag,
};

export const run: Command = {
  usage: `run --agent NAME [--prompt TEXT | --prompt-file FILE | < FILE] [--cwd DIR] [--timeout MS] [--cli BACKEND]
    [--model MODEL] [--effort LEVEL] [--account NAME] [--resume ID] [--agents-dir DIR] [--scope user|project|both]
    [--yes-project-agents] [--list]`,
  summary: "Run an agent, and print its result as one JSON object",
  async run(args) {
    try {
      return await runAgent(args);
    } catch (error) {
      // Scripts read stdout whatever happens, so a refusal has the same shape as a result.
      warn(`deputy: ${messageOf(error)}`);
      const exitCode = isRefusal(error) && error.code === "missing_program" ? EXIT_MISSING_PROGRAM : 1;
      const json = {
        result: "",
        status: "error",
        exit_code: exitCode,
        cli: null,
        error: messageOf(error),
        id: null,
        outcome: "error",
        model: null,
        usage: NO_USAGE,
        notes: [],
      };
      return { text: "", json, exitCode };
    }
  },
};

async function runAgent(args: string[]): Promise<Output> {
  const { flags, words } = readArguments(args, FLAGS, Number.POSITIVE_INFINITY);
  if (words.length > 0) throw new UsageError(`"${words[0]}" was not expected. Give the task with --prompt, in quotes.`);
  if (flags.timeout && !/^[1-9]\d{0,8}$/.test(flags.timeout))
    throw new UsageError("--timeout takes milliseconds, in up to nine digits: 600000 is ten minutes.");
  if (flags.list) {
    const { catalog, cwd } = await openCatalog(flags);
    const agents = Array.from(catalog.agents.values(), ({ name, description }) => ({ name, description }));
    return {
      text: "",
      json: {
        agents,
        agents_dir: resolve(flags["agents-dir"] ?? resolve(cwd, process.env.SUB_AGENTS_DIR ?? ".agents")),
      },
    };
  }
  refuseInsideSubagent();
  if (!flags.agent && !flags.resume) throw new UsageError("Name an agent with --agent. `deputy list` shows them.");
  const step: Step = {
    agent: flags.agent,
    task: await promptOf(flags.prompt, flags["prompt-file"]),
    backend: flags.cli,
    model: flags.model,
    modelStyle: "backend",
    thinking: flags.effort,
    account: flags.account,
    timeoutSeconds: flags.timeout ? Number(flags.timeout) / 1000 : undefined,
    mayRaiseLimits: true,
  };
  const host = new StandaloneHost();
  const { runtime } = host;
  const usual = host.caller(placeOf(flags.cwd, flags["agents-dir"]), false);
  // Naming an agent is consent to it, short of what a person would not expect from its name.
  const given: ConsentSource["given"] = ({ kind, risky }) =>
    flags["yes-project-agents"] === true || (kind === "agent" && !risky);
  const caller = {
    ...usual,
    consent: { ...usual.consent, given, howTo: `${usual.consent.howTo} Or add --yes-project-agents.` },
  };
  try {
    if (flags.resume) checkFollowUp(runtime, flags.resume, step);
    const started = flags.resume
      ? await runtime.followUp(flags.resume, step, caller)
      : runtime.start(await runtime.prepare(singleStep(step, { scope: flags.scope ?? "both" }), caller), caller);
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
      process.on(signal, () => started.stop({ ...STOPPED, cause: `deputy got ${signal}.` }));
    const [job] = started.jobs as [Job];
    await reportingProgress(job, runtime.jobs.collect([job], "all"));
    await job.saved();
    for (const line of [...remarkTexts(job), headline(job.record)]) warn(line);
    return resultOf(job);
  } finally {
    await runtime.close("deputy exited.");
  }
}

async function promptOf(text: string | undefined, file: string | undefined): Promise<string> {
  if (text !== undefined && file !== undefined) throw new UsageError("Give --prompt or --prompt-file, not both.");
  if (file !== undefined && file !== "-") return readStreamedText(createReadStream(file), file, LIMITS.taskBytes);
  if (text !== undefined) return text;
  if (process.stdin.isTTY) throw new UsageError("Give the task with --prompt, --prompt-file, or on stdin.");
  return readStreamedText(process.stdin, "the prompt on stdin", LIMITS.taskBytes);
}

async function reportingProgress(job: Job, done: Promise<unknown>): Promise<void> {
  let shown = 0;
  const show = (): void => {
    for (const { kind, text } of job.log.entries.slice(shown))
      if (kind === "tool" || kind === "progress") warn(`→ ${oneLine(text)}`);
    shown = job.log.entries.length;
  };
  warn(headline(job.record));
  const timer = setInterval(show, 200);
  await done;
  clearInterval(timer);
  show();
}

function resultOf({ record, log }: Job): Output {
  const { result, outcome, ...rest } = jobJson(record, log.text);
  const isMissing = failureOf(record.life)?.kind === "missing_program";
  const exitCode =
    outcome === "success" ? 0 : outcome === "timeout" ? EXIT_TIMEOUT : isMissing ? EXIT_MISSING_PROGRAM : 1;
  const status = outcome === "success" ? "success" : outcome === "timeout" && result ? "partial" : "error";
  return { text: "", json: { result, status, exit_code: exitCode, outcome, ...rest }, exitCode };
}
