import { mkdirSync } from "node:fs";
import { Type } from "@sinclair/typebox";
import { messageOf, Refusal } from "../../../common/errors.ts";
import { resolveTyped } from "../../../common/paths.ts";
import { checked } from "../../../common/schema.ts";
import type { Caller } from "../../../plans/caller.ts";
import type { Workflow } from "../../../service/bridge-runs.ts";
import { readDefinition } from "../../../workflows/definition.ts";
import type { Session } from "../session/session.ts";
import { keepSnapshotFile, snapshotOf } from "./snapshots.ts";

const Spawn = Type.Object({ workflow: Type.Unknown(), runsDir: Type.Optional(Type.String()) });
const Status = Type.Object({ id: Type.Optional(Type.String()) });
const OneRun = Type.Object({ id: Type.String(), reuseCompleted: Type.Optional(Type.Boolean()) });

export async function serveBridge(
  session: Pick<Session, "bridgeRuns" | "runtime" | "caller">,
  method: "spawn" | "status" | "stop" | "resume",
  params: unknown,
): Promise<unknown> {
  const { bridgeRuns, runtime } = session;
  if (method === "status") {
    const { id } = checked(Status, params, "params");
    return id ? snapshotOf(bridgeRuns.get(id)) : bridgeRuns.all.map(snapshotOf);
  }
  if (method === "stop") {
    const { id } = checked(OneRun, params, "params");
    bridgeRuns.stop(id);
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
    workflow = await bridgeRuns.spawn(
      readDefinition(written),
      caller,
      runsDir && makeFolder(resolveTyped(caller.cwd, runsDir)),
    );
  } else {
    const { id, reuseCompleted = false } = checked(OneRun, params, "params");
    workflow = await bridgeRuns.resume(id, caller, reuseCompleted);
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
