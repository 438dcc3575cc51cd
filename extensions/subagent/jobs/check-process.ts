import { addAbortListener } from "node:events";
import type { RunRequest } from "../backends/backend.ts";
import { printable } from "../common/text.ts";
import { type Exit, startChild } from "../process/child.ts";
import { mapFolder } from "../process/launcher.ts";
import { confine } from "../process/sandbox/confine.ts";
import type { Job } from "./job.ts";

/** More is kept than is ever shown, so that a key which the cut divides is never among what is shown. */
const KEPT_LENGTH = 64_000;
const TAIL_LENGTH = 6000;

/** People write commands for bash, which a launcher's far side may lack. One stream keeps errors in their place. */
const IN_SHELL = 'exec "$(command -v bash || echo sh)" -c -- "$1" 2>&1';
/** Node's stdin for a child is a socket, on which bash would read ~/.bashrc, so input goes through a real pipe. */
const WITH_INPUT = `cat 2>/dev/null | ${IN_SHELL}`;
const WITHOUT_INPUT = `${IN_SHELL} </dev/null`;

export type CheckPlace = Pick<RunRequest, "cwd" | "settings" | "sandbox">;

export interface CheckRun extends Pick<Exit, "how" | "code"> {
  /** The end of its output, safe to show and to store. */
  tail: string;
}

/** Runs one command to its end, or until the job is stopped. It leaves no process behind. */
export async function runCheckCommand(
  job: Job,
  command: string,
  place: CheckPlace,
  { stdin, tailLength = TAIL_LENGTH }: { stdin?: string; tailLength?: number } = {},
): Promise<CheckRun> {
  const { cwd, settings, sandbox } = place;
  const words = ["/bin/sh", "-c", stdin ? WITH_INPUT : WITHOUT_INPUT, "check", command];
  const child = startChild({
    command: sandbox ? confine(words, sandbox, cwd) : words,
    cwd: mapFolder(settings, cwd),
    env: settings.env ?? {},
    launcher: settings.launcher,
  });
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    output = (output + chunk).slice(-KEPT_LENGTH);
    job.receive({ type: "alive" });
  });
  child.stdin.end(stdin);
  const stopping = addAbortListener(job.signal, () => void child.end());
  const { how, code, stderr } = await child.exited;
  stopping[Symbol.dispose]();
  await child.end();
  // Only the sandbox or the launcher writes to stderr, to say why the command could not start.
  return { how, code, tail: tailOf(job.redact(printable(output + stderr)), tailLength) };
}

export function tailOf(text: string, length: number): string {
  const whole = text.trimEnd();
  return whole.length > length ? `…${whole.slice(1 - length).toWellFormed()}` : whole;
}
