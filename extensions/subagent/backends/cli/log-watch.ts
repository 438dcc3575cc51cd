import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { printable } from "../../common/text.ts";
import type { Ending } from "../backend.ts";
import { reported } from "../failures.ts";
import type { Cli } from "./cli.ts";

/** Time enough for a retry that is going to succeed. */
const RETRY_GRACE_MS = 15_000;

/** Ends the run when a logged usage limit is followed by silence. The returned function reports that it was not. */
export function watchLog(cli: Cli, log: Readable, finish: (ending: Ending) => void): () => void {
  const { loggedError } = cli;
  let timer: NodeJS.Timeout | undefined;
  if (loggedError) {
    createInterface({ input: log }).on("line", (line) => {
      const failure = reported(cli, loggedError.exec(printable(line))?.[1] ?? "");
      if (failure.outcome === "usage_limit") timer ??= setTimeout(finish, RETRY_GRACE_MS, failure).unref();
    });
  }
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
