import { existsSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Type } from "@sinclair/typebox";
import { READING_TOOLS } from "../../common/access.ts";
import { messageOf } from "../../common/errors.ts";
import { makePrivateFolder } from "../../common/files.ts";
import { checked } from "../../common/schema.ts";
import type { Ending, RunChannel, RunRequest } from "../backend.ts";
import { notInstalled, reported, STOPPED, slowStart } from "../failures.ts";
import { fromParent, PARENT_TOOLS } from "../parent-tools.ts";
import type { PiConnection } from "./connection.ts";
import { piEventRule } from "./events.ts";
import { PI } from "./facts.ts";
import type { PiPool } from "./pool.ts";
import { type Assignment, RUN_COMMAND } from "./protocol.ts";

/** Any other tool may have left a process or state behind, so its child serves no second job. */
const TRACELESS_TOOLS = [...READING_TOOLS, "edit", "write", ...Object.keys(PARENT_TOOLS)];
const ABORT_GRACE_MS = 1000;
const Queued = Type.Object({ steering: Type.Array(Type.String()) });

export async function runOnPi(pool: PiPool, request: RunRequest, channel: RunChannel): Promise<Ending> {
  const lease = pool.take(request);
  if (!lease) return notInstalled(PI, request.settings.command);
  const { connection } = lease;
  /** Undefined asks for another child. */
  const result = Promise.withResolvers<Ending | undefined>();
  const fail = (error: unknown): void => result.resolve(reported(PI, messageOf(error)));
  const stop = (): void => result.resolve(STOPPED);
  const startup = setTimeout(
    () => result.resolve(slowStart(PI, request.startupSeconds)),
    request.startupSeconds * 1000,
  );
  channel.signal.addEventListener("abort", stop);
  let reusable = !request.resume && !request.mcpServers;
  let state: "starting" | "running" | "settled" | "over" = "starting";
  let steering: Promise<unknown> | undefined;

  const listener = piEventRule(connection, channel, request.maxTurns, {
    usedTool: (name) => {
      reusable &&= TRACELESS_TOOLS.includes(name);
    },
    started: () => {
      clearTimeout(startup);
      state = "running";
      channel.acceptSteering((message) => {
        if (state !== "running") return false;
        steering = Promise.all([steering, connection.request("steer", { message: fromParent(message) })]).catch(fail);
        return true;
      });
    },
    settled: (ending) => {
      state = "settled";
      if (!steering || ending.outcome !== "success") result.resolve(ending);
      else
        steering.then(() => promptWithUnread(connection)).then((prompted) => prompted || result.resolve(ending), fail);
    },
  });

  const begin = async (): Promise<void> => {
    await lease.ready;
    if (state === "over") return;
    if (!connection.alive && lease.wasSpare) return result.resolve(undefined);
    connection.listener = listener;
    connection.onBroken = (failure) => result.resolve(state === "starting" && lease.wasSpare ? undefined : failure);
    const historyFile = join(request.folder, "session.jsonl");
    if (request.resume) await loadHistory(connection, request.resume.id, historyFile, request.folder);
    channel.emit({ type: "conversation", conversation: { id: historyFile } });
    await connection.command(RUN_COMMAND, JSON.stringify(assignmentOf(request, channel, historyFile)));
  };
  begin().catch(fail);

  const ending = await result.promise;
  clearTimeout(startup);
  channel.signal.removeEventListener("abort", stop);
  // An abort lets pi end its own tools, and report what the unfinished reply held and cost.
  if ((state as string) === "running")
    await Promise.race([connection.request("abort").catch(() => {}), delay(ABORT_GRACE_MS)]);
  state = "over";
  connection.onBroken = undefined;
  const ended = pool.release(lease, ending?.outcome === "success" && reusable ? "clean" : "used", request.spareSeconds);
  if (ending?.outcome !== "success") await ended;
  return ending ?? (channel.signal.aborted ? STOPPED : runOnPi(pool, request, channel));
}

function assignmentOf(request: RunRequest, channel: RunChannel, historyFile: string): Assignment {
  const { instructions, task, model, thinking, access, maxTurns, mcpServers = {} } = request;
  const { inheritSkills = true, inheritMcpServers = true, inheritProjectContext = true } = request;
  const canAsk = channel.askParent !== undefined;
  return {
    instructions,
    task,
    model,
    thinking,
    access,
    maxTurns,
    mcpServers,
    inheritSkills,
    inheritMcpServers,
    inheritProjectContext,
    canAsk,
    historyFile,
  };
}

/** Works on a copy, so that the earlier job can be continued again from where it ended. */
async function loadHistory(connection: PiConnection, from: string, to: string, folder: string): Promise<void> {
  if (!existsSync(from))
    throw new Error("The earlier job's history was not saved, or has expired. Start a new job with the whole task.");
  await makePrivateFolder(folder);
  if (from !== to) await copyFile(from, to);
  checked(
    Type.Object({ cancelled: Type.Literal(false) }),
    await connection.request("switch_session", { sessionPath: to }),
    "An extension kept the child from loading its history",
  );
}

/** A message that arrived as the run ended is still in pi's queue. */
async function promptWithUnread(connection: PiConnection): Promise<boolean> {
  const { steering } = checked(Queued, await connection.request("clear_queue"), "pi's queue");
  if (steering.length > 0) await connection.request("prompt", { message: steering.join("\n\n") });
  return steering.length > 0;
}
