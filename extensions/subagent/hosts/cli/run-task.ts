import { createReadStream, fstatSync } from "node:fs";
import { Refusal } from "../../common/errors.ts";
import { readStreamedText } from "../../common/files.ts";
import { LIMITS } from "../../common/limits.ts";
import { paragraphs } from "../../common/text.ts";
import { checkTask } from "../../plans/prepare.ts";
import { UsageError } from "./command.ts";

const STDIN_NAMES = ["-", "/dev/stdin", "/dev/fd/0"];
const STDIN_UNREAD = "Stdin is piped or redirected, and was not read. To attach it to the task, add `--file -`.";

export interface TaskFlags {
  prompt?: string;
  "prompt-file"?: string;
  file?: string[];
}

/** The prompt with its attachments, and notes on any input that the agent does not get. */
export async function readTask(flags: TaskFlags): Promise<{ task: string; notes: string[] }> {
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
  let task = prompt ?? (await readInput(promptFile));
  for (const path of attached) {
    checkTask(task);
    const text = await readInput(path);
    if (text.includes("\0"))
      throw new Refusal("invalid", `Cannot attach ${nameOf(path)}: it is not UTF-8 text. Name its path in the task.`);
    if (!text.trim()) notes.push(`The attachment ${nameOf(path)} is empty.`);
    task = paragraphs(task, attachment(nameOf(path), text));
  }
  return { task, notes };
}

function isStdin(path: string): boolean {
  return STDIN_NAMES.includes(path);
}

function nameOf(path: string): string {
  return isStdin(path) ? "stdin" : path;
}

function readInput(path: string): Promise<string> {
  return readStreamedText(isStdin(path) ? process.stdin : createReadStream(path), nameOf(path), LIMITS.taskBytes);
}

function attachment(name: string, text: string): string {
  const lines = text.endsWith("\n") ? text : `${text}\n`;
  return `<file name=${JSON.stringify(name)}>\n${lines}</file>`;
}

/** A terminal and `/dev/null` are devices. Node and some shells make their pipes from sockets. */
function stdinMayHoldText(): boolean {
  const stdin = fstatSync(0);
  return stdin.isFIFO() || stdin.isSocket() || (stdin.isFile() && stdin.size > 0);
}
