import { createReadStream, fstatSync } from "node:fs";
import { type Attachment, checkLimits, readAttachment } from "../../common/attachments.ts";
import { readStreamedText } from "../../common/files.ts";
import { LIMITS } from "../../common/limits.ts";
import { UsageError } from "./command.ts";

const STDIN_NAMES = ["-", "/dev/stdin", "/dev/fd/0"];
const STDIN_UNREAD = "Stdin is piped or redirected, and was not read. To attach it to the task, add `--file -`.";

export interface TaskFlags {
  prompt?: string;
  "prompt-file"?: string;
  file?: string[];
}

/** The prompt with its attachments, and notes on any input that the agent does not get. */
export async function readTask(flags: TaskFlags): Promise<{ task: string; files: Attachment[]; notes: string[] }> {
  const { prompt, "prompt-file": promptFile = "-", file: attached = [] } = flags;
  if (prompt !== undefined && flags["prompt-file"] !== undefined)
    throw new UsageError("Give --prompt or --prompt-file, not both.");
  const paths = prompt === undefined ? [promptFile, ...attached] : attached;
  const stdinReaders = paths.filter(isStdin).length;
  if (stdinReaders > 1)
    throw new UsageError("Stdin can be read only once. Give the task with --prompt, and `--file -` once.");
  if (stdinReaders > 0 && process.stdin.isTTY)
    throw new UsageError("Nothing is piped to stdin. Give the task with --prompt or --prompt-file, or pipe text in.");

  // Reading stdin unasked would swallow the input of a `while read` loop that calls us.
  const notes = stdinReaders === 0 && stdinMayHoldText() ? [STDIN_UNREAD] : [];
  const task = prompt ?? (await readStreamedText(open(promptFile), nameOf(promptFile), LIMITS.taskBytes));
  const files: Attachment[] = [];
  for (const path of attached) {
    files.push(await readAttachment(open(path), nameOf(path)));
    checkLimits(files);
  }
  return { task, files, notes };
}

function isStdin(path: string): boolean {
  return STDIN_NAMES.includes(path);
}

function nameOf(path: string): string {
  return isStdin(path) ? "stdin" : path;
}

function open(path: string): AsyncIterable<Buffer> {
  return isStdin(path) ? process.stdin : createReadStream(path);
}

/** A terminal and `/dev/null` are devices. Node and some shells make their pipes from sockets. */
function stdinMayHoldText(): boolean {
  const stdin = fstatSync(0);
  return stdin.isFIFO() || stdin.isSocket() || (stdin.isFile() && stdin.size > 0);
}
