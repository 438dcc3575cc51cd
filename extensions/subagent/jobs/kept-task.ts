import { readFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, writePrivate } from "../common/files.ts";
import { paragraphs } from "../common/text.ts";
import type { Job } from "./job.ts";
import type { JobRecord } from "./record.ts";
import type { JobStore } from "./store.ts";

/* A record holds only the start of its task. A detached job can queue for hours, so its whole task is kept beside that. */

function pathOf(store: JobStore, id: string): string {
  return join(store.folder(id), "task.md");
}

export async function keepTask(store: JobStore, job: Job, task: string): Promise<void> {
  await makePrivateFolder(store.folder(job.id));
  await writePrivate(pathOf(store, job.id), job.redact(task));
  job.record.isTaskKept = true;
  job.save();
}

/** The task of a follow-up. A job that ended before it had a conversation starts from its own task, and then the message. */
export function followUpTask(store: JobStore, { id, conversation, isTaskKept }: JobRecord, message: string): string {
  return conversation || !isTaskKept ? message : paragraphs(readFileSync(pathOf(store, id), "utf8"), message);
}
