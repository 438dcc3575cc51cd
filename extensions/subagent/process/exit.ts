import type { ChildProcess } from "node:child_process";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";

/** How long output may keep coming after the exit. A grandchild can hold the pipe open for ever. */
const DRAIN_MS = 500;
const STDERR_TAIL_LENGTH = 8000;

export interface Exit {
  /** Follows the program's name: "exited with code 1". */
  how: string;
  code?: number;
  stderr: string;
}

/** The parts of execa's subprocess that tell how it ended. */
interface Subprocess extends PromiseLike<{ originalMessage?: string; shortMessage?: string }> {
  nodeChildProcess: ChildProcess;
  stderr: Readable;
}

/** Resolves once the process is gone and its output is read. It never rejects. */
export async function watchExit(subprocess: Subprocess, stdout: Readable): Promise<Exit> {
  let stderr = "";
  subprocess.stderr.setEncoding("utf8").on("data", (chunk: string) => {
    stderr = (stderr + chunk).slice(-STDERR_TAIL_LENGTH);
  });
  const exit = await exitOrFailedStart(subprocess);
  const drained = Promise.allSettled([finished(stdout), finished(subprocess.stderr)]);
  await Promise.race([drained, delay(DRAIN_MS, undefined, { ref: false })]);
  return { ...exit, stderr };
}

/** execa's own promise waits for the pipes too, so it comes first only when the process never started. */
function exitOrFailedStart(subprocess: Subprocess): Promise<Omit<Exit, "stderr">> {
  return new Promise((resolve) => {
    subprocess.nodeChildProcess.once("exit", (code, signal) =>
      resolve(code === null ? { how: `was killed by ${signal}` } : { how: `exited with code ${code}`, code }),
    );
    void subprocess.then((result) =>
      resolve({ how: `could not start (${result.originalMessage ?? result.shortMessage})` }),
    );
  });
}
