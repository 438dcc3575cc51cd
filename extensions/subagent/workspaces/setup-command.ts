import { startChild } from "../process/child.ts";
import type { Worktree } from "./record.ts";

const TAIL_LENGTH = 4000;

export interface SetupFailure {
  /** Follows the command: "exited with code 1". */
  how: string;
  /** The end of what it printed. */
  output: string;
}

/** Runs the user's set-up command at the top of a worktree. Whatever it leaves running is ended. */
export async function runSetupCommand(
  command: string,
  { path, repository }: Worktree,
  signal: AbortSignal,
  onOutput: (tail: string) => void,
): Promise<SetupFailure | undefined> {
  signal.throwIfAborted();
  const child = startChild({
    // Both streams go through one pipe, which keeps their order.
    command: ["/bin/sh", "-c", `exec 2>&1; ${command}`],
    cwd: path,
    env: { DEPUTY_CHECKOUT: repository },
  });
  child.stdin.end();
  let tail = "";
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    tail = (tail + chunk).slice(-TAIL_LENGTH);
    onOutput(tail);
  });
  signal.addEventListener("abort", child.end);
  const { code, how, stderr } = await child.exited;
  signal.removeEventListener("abort", child.end);
  await child.end();
  return code === 0 ? undefined : { how, output: (tail + stderr).toWellFormed() };
}
