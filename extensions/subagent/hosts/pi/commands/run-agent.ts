import { existsSync } from "node:fs";
import type { ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Catalog, findAgent, loadCatalog } from "../../../agents/catalog.ts";
import { Refusal } from "../../../common/errors.ts";
import { oneLine, paragraphs } from "../../../common/text.ts";
import type { Job } from "../../../jobs/job.ts";
import { failureOf } from "../../../jobs/lifecycle.ts";
import { remarkTexts } from "../../../jobs/remarks.ts";
import { savedReport } from "../../../jobs/report.ts";
import type { Caller } from "../../../plans/caller.ts";
import { singleStep } from "../../../plans/plan.ts";
import type { PreparedPlan } from "../../../plans/prepare.ts";
import { loadSettings } from "../../../plans/project.ts";
import { processState } from "../register/loader.ts";
import { awaitRun } from "../session/foreground.ts";
import { jobsMessage } from "../session/results.ts";
import type { Session } from "../session/session.ts";
import { jobLines } from "../views/job-lines.ts";
import { setLines } from "../views/widget.ts";
import { onEscape } from "../workarounds/escape.ts";
import { printToStdout, say } from "./output.ts";
import { parseFlags, splitNameAndTask } from "./run-agent-arguments.ts";
import { announceDone } from "./templates.ts";

const STANDING_TASK = "Do your usual job on the conversation so far.";
const NO_ANSWER = "The user gave no answer. Use your best judgment, and say what you assumed.";

export async function runAgent(session: Session, ctx: ExtensionCommandContext, text: string): Promise<void> {
  try {
    await prepareAndRun(session, ctx, text);
  } finally {
    announceDone(text);
  }
}

async function prepareAndRun(session: Session, ctx: ExtensionCommandContext, text: string): Promise<void> {
  const { flags, rest } = parseFlags(text);
  const usual = session.caller(ctx);
  const caller: Caller = {
    ...usual,
    canAnswer: ctx.hasUI,
    consent: { ...usual.consent, given: () => flags["--yes-project-agents"] === true },
  };
  const { settings } = await loadSettings(caller);
  const scope = flags["--scope"] ?? settings.agentScope;
  const catalog = loadCatalog(caller, scope, settings);
  const known = [...catalog.agents.keys(), ...catalog.broken.keys(), ...catalog.outOfScope.map(({ name }) => name)];
  const { name, task } = rest
    ? splitNameAndTask(rest, known)
    : { name: await pickAgent(session, ctx, catalog), task: "" };
  if (!name) return;
  const agent = findAgent(catalog, name);
  const forks = agent.sessionStrategy === "fork-at";
  if (forks) await ctx.waitForIdle();
  const hasTask = task.trim() !== "";
  const context = forks || !hasTask ? (agent.context === "summary" ? "summary" : "full") : undefined;
  const isEmpty = context !== undefined && caller.conversation?.().messages.length === 0;
  const standingTask = isEmpty ? "Do your usual job on the project in the working folder." : STANDING_TASK;
  const step = {
    agent: agent.name,
    task: hasTask ? task : standingTask,
    model: flags["--model"],
    thinking: flags["--thinking"],
  };
  const plan = await session.runtime.prepare(singleStep(step, { scope, context }), caller);
  // Without a user, pi exits when the command returns, so there is no background to run in.
  const background = ctx.hasUI && (flags["--background"] ?? agent.background ?? false);

  const original = ctx.sessionManager.getSessionFile();
  const leaf = ctx.sessionManager.getLeafId();
  if (!forks || isEmpty || !leaf) return run(session, ctx, plan, caller, background);
  if (!original || !existsSync(original)) {
    if (ctx.hasUI)
      await say(ctx, "This conversation is not saved, so a fork could not be left again. The agent runs here instead.");
    return run(session, ctx, plan, caller, background);
  }
  const { cancelled } = await ctx.fork(leaf, {
    position: "at",
    async withSession(forked) {
      const next = processState.sessions.get(forked.sessionManager.getSessionId());
      if (!next) throw new Error("pi-deputy did not load in the forked session. Run the agent again.");
      const content = `This is a fork, made for ${agent.name}. The original is untouched. To get back, pick it in /resume, or run: pi --session ${session.id}`;
      await forked.sendMessage({ customType: "deputy-fork", content, display: true }, { triggerTurn: false });
      if (forked.mode === "print") console.error(oneLine(content, 500));
      await run(next, forked, plan, { ...caller, session: next.id }, background);
    },
  });
  if (cancelled) await say(ctx, `The fork was cancelled, so ${agent.name} did not run.`);
}

async function pickAgent(
  { dialogs }: Session,
  ctx: ExtensionContext,
  { agents }: Catalog,
): Promise<string | undefined> {
  if (!ctx.hasUI)
    throw new Refusal(
      "invalid",
      `Name an agent: /run-agent <agent> [task]. The agents are: ${oneLine([...agents.keys()].join(", "), 400)}.`,
    );
  const choices = new Map(
    Array.from(agents.values(), ({ name, description }) => [oneLine(`${name}: ${description}`, 200), name]),
  );
  return choices.get((await dialogs.pick("Run which agent?", [...choices.keys()])) ?? "");
}

async function run(
  session: Session,
  ctx: ExtensionContext,
  plan: PreparedPlan,
  caller: Caller,
  background: boolean,
): Promise<void> {
  const { mode, ui } = ctx;
  const started = session.start(plan, caller);
  const [job] = started.jobs;
  if (!job) return;
  if (background) return say(ctx, `${job.record.spec.label} runs in the background as ${job.id}. /jobs shows it.`);
  const cancel = new AbortController();
  const stopListening = mode === "tui" ? onEscape(ctx, () => cancel.abort()) : undefined;
  const hint = mode === "tui" ? "esc to cancel" : `/jobs stop ${job.id} to cancel`;
  while (!session.ended.aborted) {
    await awaitRun(session, started, cancel.signal, (views) =>
      ctx.hasUI
        ? setLines(ctx, job.id, (width) =>
            jobLines(views, width - 1, ui.theme, ui.theme.fg("dim", hint)).map((line) => ` ${line}`),
          )
        : undefined,
    );
    if (job.isOver) break;
    await putQuestionToUser(session, job);
  }
  // The job goes on, and its own conversation gets the result when it is next open.
  if (session.ended.aborted) return;
  session.markDelivered([job]);
  stopListening?.();
  ui.setWidget(job.id, undefined);
  const lead = `The user ran the subagent ${job.record.spec.agent} with the task: ${job.record.task}`;
  const message = await savedReport([job], ({ text, answers }) => jobsMessage(paragraphs(lead, text), [job], answers));
  session.pi.sendMessage(message, { triggerTurn: false });
  if (!ctx.hasUI && failureOf(job.life)) process.exitCode = 1;
  if (mode !== "print") return;
  for (const remark of remarkTexts(job)) console.error(oneLine(remark, 2000));
  await printToStdout(job.log.text);
}

/** The person who ran the agent is its parent. The job stays claimed meanwhile, so that no notice takes its result. */
async function putQuestionToUser({ dialogs }: Session, job: Job): Promise<void> {
  const { life } = job;
  if (life.phase !== "asking") return;
  const release = job.waiters.take();
  const answer = await dialogs.relay(job.record.spec.label, { method: "input", title: life.question }, job.signal);
  if (job.life === life) job.message(String(answer || NO_ANSWER));
  release();
}
