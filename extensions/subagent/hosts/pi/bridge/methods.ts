import { mkdirSync } from "node:fs";
import { Type } from "@sinclair/typebox";
import { messageOf, Refusal } from "../../../common/errors.ts";
import { resolveTyped } from "../../../common/paths.ts";
import { checked } from "../../../common/schema.ts";
import type { Caller } from "../../../plans/caller.ts";
import type { Workflow } from "../../../service/workflows.ts";
import { readDefinition } from "../../../workflows/definition.ts";
import type { Session } from "../session/session.ts";
import { CHANNELS } from "./client.ts";
import { keepSnapshotFile, progressOf, snapshotOf } from "./snapshots.ts";

const Spawn = Type.Object({ workflow: Type.Unknown(), runsDir: Type.Optional(Type.String()) });
const Status = Type.Object({ id: Type.Optional(Type.String()) });
const OneRun = Type.Object({ id: Type.String(), reuseCompleted: Type.Optional(Type.Boolean()) });

export async function serveBridge(
  session: Session,
  method: "spawn" | "status" | "stop" | "resume",
  params: unknown,
): Promise<unknown> {
  const { workflows, runtime } = session;
  if (method === "status") {
    const { id } = checked(Status, params, "params");
    return id ? snapshotOf(workflows.get(id)) : workflows.all.map(snapshotOf);
  }
  if (method === "stop") {
    const { id } = checked(OneRun, params, "params");
    workflows.stop(id);
    return { id, status: "stopping" };
  }
  const usual = session.caller(undefined, { mayAsk: false });
  // The protocol has the caller get the workflow's agents approved. It says nothing of the project's settings.
  const caller: Caller = {
    ...usual,
    canAnswer: false,
    consent: { ...usual.consent, given: ({ kind }) => kind === "agent" },
  };
  let workflow: Workflow;
  if (method === "spawn") {
    const { workflow: written, runsDir } = checked(Spawn, params, "params");
    workflow = await workflows.spawn(
      readDefinition(written),
      caller,
      runsDir && makeFolder(resolveTyped(caller.cwd, runsDir)),
    );
  } else {
    const { id, reuseCompleted = false } = checked(OneRun, params, "params");
    workflow = await workflows.resume(id, caller, reuseCompleted);
  }
  keepSnapshotFile(workflow, runtime.jobs);
  runtime.jobs.announce();
  return { id: workflow.run.id };
}

function makeFolder(path: string): string {
  try {
    mkdirSync(path, { recursive: true });
    return path;
  } catch (error) {
    throw new Refusal(
      "invalid",
      `runsDir cannot be made: ${messageOf(error)}. Give a writable folder, or leave it out.`,
    );
  }
}

/** Sends each change of a run on this session's bus. Returns the function that stops doing so. */
export function relayUpdates({ pi, workflows, runtime }: Session): () => void {
  let timer: NodeJS.Immediate | undefined;
  const pending: unknown[] = [];
  const check = (): void => {
    for (const workflow of workflows.all) {
      const progress = progressOf(workflow);
      if (progress === workflow.announced) continue;
      workflow.announced = progress;
      pending.push(snapshotOf(workflow));
    }
    // Later, so that a client has the reply with a run's id before the run's first update.
    if (pending.length > 0) timer ??= setImmediate(flush);
  };
  const flush = (): void => {
    timer = undefined;
    for (const snapshot of pending.splice(0)) pi.events.emit(CHANNELS.update, snapshot);
  };
  const unsubscribe = runtime.jobs.subscribe(check);
  check();
  return () => {
    unsubscribe();
    clearImmediate(timer);
    flush();
  };
}
