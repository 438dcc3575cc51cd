import { existsSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Type } from "@sinclair/typebox";
import { makePrivateFolder } from "../../common/files.ts";
import { checked } from "../../common/schema.ts";
import type { RunChannel, RunRequest } from "../backend.ts";
import type { PiConnection } from "./connection.ts";
import { type Assignment, RUN_COMMAND } from "./protocol.ts";

const Switched = Type.Object({ cancelled: Type.Literal(false) });

/** Gives an idle child its history, if it has one, and then its agent and task. */
export async function assign(connection: PiConnection, request: RunRequest, channel: RunChannel): Promise<void> {
  const historyFile = join(request.folder, "session.jsonl");
  if (request.resume) await loadHistory(connection, request.resume.id, historyFile);
  channel.emit({ type: "conversation", conversation: { id: historyFile } });
  const assignment: Assignment = {
    instructions: request.instructions,
    task: request.task,
    model: request.model,
    thinking: request.thinking,
    access: request.access,
    sandbox: request.sandbox,
    maxTurns: request.maxTurns,
    mcpServers: request.mcpServers ?? {},
    inheritSkills: request.inheritSkills ?? true,
    inheritMcpServers: request.inheritMcpServers ?? true,
    inheritProjectContext: request.inheritProjectContext ?? true,
    canAsk: channel.askParent !== undefined,
    historyFile,
    worktree: request.worktree,
    accountVariables: Object.keys(request.accountEnv ?? {}),
  };
  await connection.command(RUN_COMMAND, JSON.stringify(assignment));
}

/** Works on a copy, so that the earlier job can be continued again from where it ended. */
async function loadHistory(connection: PiConnection, from: string, to: string): Promise<void> {
  if (!existsSync(from))
    throw new Error("The earlier job's history was not saved, or has expired. Start a new job with the whole task.");
  await makePrivateFolder(dirname(to));
  if (from !== to) await copyFile(from, to);
  const reply = await connection.request("switch_session", { sessionPath: to });
  checked(Switched, reply, "An extension kept the child from loading its history");
}
