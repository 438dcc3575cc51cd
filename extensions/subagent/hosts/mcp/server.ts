import { once } from "node:events";
import { isAbsolute } from "node:path";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { Type } from "@sinclair/typebox";
import { loadCatalog } from "../../agents/catalog.ts";
import { describeCatalog } from "../../agents/listing.ts";
import { Refusal } from "../../common/errors.ts";
import { type McpTool, mcpServer, mcpTool } from "../../common/mcp.ts";
import { oneOf } from "../../common/schema.ts";
import { paragraphs } from "../../common/text.ts";
import { THINKING_LEVELS } from "../../common/vocabulary.ts";
import type { Job } from "../../jobs/job.ts";
import { jobJson } from "../../jobs/json.ts";
import { savedReport } from "../../jobs/report.ts";
import { type Step, singleStep } from "../../plans/plan.ts";
import { loadSettings } from "../../plans/project.ts";
import { checkFollowUp, placeOf, refuseInsideSubagent, StandaloneHost } from "../standalone.ts";

/** Codex and Cursor give up on a tool call after a minute. */
const WAIT_SECONDS = 45;

const optionalText = Type.Optional(Type.String());
const OneJob = Type.Object({ id: Type.String() });
const Start = Type.Object({
  prompt: Type.String({ description: "The whole task. The agent sees nothing of your conversation" }),
  cwd: Type.String({ description: "The absolute path of the folder to work in" }),
  agent: Type.Optional(Type.String({ description: "From list_agents. Omit for a plain assistant" })),
  runtime: Type.Optional(
    Type.String({ description: "pi, codex, claude, cursor, gemini, opencode or another backend" }),
  ),
  model: optionalText,
  effort: Type.Optional(oneOf(THINKING_LEVELS)),
  access: Type.Optional(
    oneOf(["read", "edit"], { description: "Narrows the agent's own access. With no agent, read by default" }),
  ),
  max_turns: Type.Optional(Type.Integer({ minimum: 1 })),
  timeout_seconds: Type.Optional(Type.Integer({ minimum: 1, description: "Can only shorten the user's limit" })),
  account: optionalText,
  resume_job: Type.Optional(Type.String({ description: "A finished job to continue" })),
});

function toolsOf(host: StandaloneHost): McpTool[] {
  const { runtime, session } = host;
  const describe = (jobs: Job[]): Promise<object[]> => {
    runtime.jobs.markDelivered(jobs);
    return savedReport(jobs, ({ answers }) =>
      jobs.map((job, index) => jobJson(job.record, job.isOver ? answers[index] : undefined)),
    );
  };
  const reply = async (job: Job, extra: object = {}): Promise<string> =>
    JSON.stringify({ ...(await describe([job]))[0], ...extra });
  return [
    mcpTool({
      name: "list_agents",
      description: "List the subagents for a project, with what each is for.",
      parameters: Type.Object({ cwd: optionalText, query: optionalText }),
      readOnly: true,
      async run({ cwd, query }) {
        const caller = host.caller(placeOf(cwd), true);
        const { settings, notes } = await loadSettings(caller);
        return paragraphs(
          describeCatalog(loadCatalog(caller, "both", settings), settings, caller.cwd, query),
          ...notes,
        );
      },
    }),
    mcpTool({
      name: "subagent_start",
      description: "Start a subagent and return its job at once. Then call subagent_wait.",
      parameters: Start,
      async run({
        prompt,
        cwd,
        agent,
        runtime: backend,
        model,
        effort,
        access,
        max_turns,
        timeout_seconds,
        account,
        resume_job,
      }) {
        if (!isAbsolute(cwd))
          throw new Refusal("invalid", "cwd must be an absolute path, since this server's own folder is not yours.");
        const caller = host.caller(placeOf(cwd), true);
        const step: Step = {
          task: prompt,
          agent,
          backend,
          model,
          modelStyle: "backend",
          thinking: effort,
          account,
          access: access ?? (agent || resume_job ? undefined : "read"),
          maxTurns: max_turns,
          timeoutSeconds: timeout_seconds,
        };
        if (resume_job) checkFollowUp(runtime, resume_job, step);
        const run = resume_job
          ? await runtime.followUp(resume_job, step, caller)
          : runtime.start(await runtime.prepare(singleStep(step, { scope: "both" }), caller), caller);
        return JSON.stringify((await describe(run.jobs))[0]);
      },
    }),
    mcpTool({
      name: "subagent_wait",
      description:
        "Wait for a job, or with no id for any, to end or ask a question. It may return before then: call it again. It never stops a job.",
      parameters: Type.Object({
        id: optionalText,
        timeout_seconds: Type.Optional(Type.Integer({ minimum: 0, maximum: 3600, default: WAIT_SECONDS })),
      }),
      readOnly: true,
      async run({ id, timeout_seconds = WAIT_SECONDS }, cancelled) {
        const jobs = id ? [runtime.controlled(id)] : runtime.jobs.unread(session);
        const told = await runtime.jobs.collect(jobs, "any", {
          interrupt: AbortSignal.timeout(timeout_seconds * 1000),
          abandon: cancelled,
        });
        cancelled.throwIfAborted();
        return JSON.stringify({ jobs: await describe(jobs.filter((job) => id || told.includes(job) || !job.isOver)) });
      },
    }),
    mcpTool({
      name: "subagent_result",
      description: "Read a job's state and result without waiting. It can be read again.",
      parameters: OneJob,
      readOnly: true,
      run: ({ id }) => reply(runtime.jobs.find(id)),
    }),
    mcpTool({
      name: "subagent_message",
      description:
        "Answer a job's question, steer it, or continue a finished one. Wait on the id that comes back, which is new for a finished job.",
      parameters: Type.Object({ id: Type.String(), message: Type.String() }),
      async run({ id, message }) {
        const { job, effect } = await runtime.message(
          id,
          message,
          host.caller(placeOf(runtime.jobs.find(id).record.owner.cwd), true),
        );
        return reply(job, { effect });
      },
    }),
    mcpTool({
      name: "subagent_stop",
      description: "Stop a job, and return what it had so far.",
      parameters: OneJob,
      run: async ({ id }) => reply(await runtime.stop(id)),
    }),
  ];
}

/** Serves on stdio until the client goes away, then stops its jobs resumably. */
export async function serveMcp(): Promise<void> {
  refuseInsideSubagent();
  const host = new StandaloneHost();
  const server = mcpServer("deputy", toolsOf(host));
  await server.connect(new StdioServerTransport());
  await Promise.race([once(process.stdin, "end"), once(process, "SIGTERM"), once(process, "SIGINT")]);
  await host.runtime.close("The program that started the job quit.");
  await server.close();
}
