import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text as readAll } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import PQueue from "p-queue";
import { printable } from "../../common/text.ts";
import { startChild } from "../../process/child.ts";
import { readJsonLines } from "../../process/lines.ts";
import type { Backend, Ending, RunChannel, RunRequest } from "../backend.ts";
import { ChildRun } from "../child-run.ts";
import { endedEarly, LINE_TOO_LONG, notInstalled, reported, signedOut, slowStart } from "../failures.ts";
import { findProgram, missingVariable } from "../programs.ts";
import { type Cli, Reading } from "./cli.ts";

const STAGGER_MS = 5000;
/** Time enough for a retry that is going to succeed. */
const RETRY_GRACE_MS = 15_000;
const starts = new PQueue({ concurrency: 1 });
/** Memoised, because pi's loader hands out half-built modules to imports that overlap. */
let parentServer: Promise<typeof import("./parent-server.ts")> | undefined;

export function cliBackend(cli: Cli): Backend {
  return { ...cli, run: (request, channel) => runCli(cli, request, channel) };
}

async function runCli(cli: Cli, asked: RunRequest, channel: RunChannel): Promise<Ending> {
  const { settings } = asked;
  const request = {
    ...asked,
    thinking: asked.verbatimEffort ?? cli.supports.thinking.find((level) => level === asked.thinking),
  };
  const program = findProgram(cli, settings);
  if (!program) return notInstalled(cli, settings.command);
  const missing = missingVariable(cli, settings.env);
  if (missing) return signedOut(cli, `${missing} is not set.`);
  const run = new ChildRun(request);
  const over = new AbortController();

  // The server listens on this machine's loopback, which a launcher's far side cannot reach.
  const serves = cli.takesParentServer && channel.askParent && !settings.launcher;
  if (serves) parentServer ??= import("./parent-server.ts");
  const parent = serves ? await (await parentServer)?.serveParentTools(channel, over.signal) : undefined;

  async function version(): Promise<string> {
    const child = startChild({
      command: [...(program ?? []), "--version"],
      cwd: run.cwd,
      env: settings.env ?? {},
      launcher: settings.launcher,
    });
    over.signal.addEventListener("abort", child.end);
    const answered = run.expectHandshake(() => slowStart(cli, request.startupSeconds));
    child.stdin.end();
    const printed = await readAll(child.stdout);
    answered();
    void child.end();
    return printed;
  }

  async function begin(): Promise<void> {
    const setting = { request, cwd: run.cwd, scratch: run.scratch, parent, version };
    const { args, stdin, env = {}, note } = await cli.invoke(setting);
    if (note) channel.emit({ type: "note", text: note });
    const reader = cli.read(new Reading(request, channel.emit, run.finish));
    const child = run.start([...(program ?? []), ...args], env);
    const heard = Promise.withResolvers<void>();
    if (cli.greets) void heard.promise.then(run.expectHandshake(() => slowStart(cli, request.startupSeconds)));
    const sawProgress = watchLog(cli, child.stderr, run.finish);
    const onRecord = (record: unknown): void => {
      heard.resolve();
      sawProgress();
      if (!reader.onRecord(record)) channel.emit({ type: "alive" });
    };
    readJsonLines(child.stdout, onRecord, () => run.finish(LINE_TOO_LONG));
    child.stdin.end(stdin);
    const exited = child.exited.then((exit) => {
      reader.onExit?.(exit);
      run.finish(endedEarly(cli, exit));
    });
    await Promise.race([heard.promise, exited, delay(STAGGER_MS, undefined, { ref: false })]);
  }

  const ending = await run.supervise(cli, channel, () => (cli.startsAlone ? starts.add(begin) : begin()));
  over.abort();
  if (!request.thinking || ending.outcome !== "error" || !cli.refusedEffort?.test(ending.cause)) return ending;
  channel.emit({ type: "note", text: `The model has no effort "${request.thinking}", so it runs at its usual one.` });
  return runCli(cli, { ...request, thinking: undefined, verbatimEffort: undefined }, channel);
}

/** Ends the run when a logged usage limit is followed by silence. The returned function reports that it was not. */
function watchLog(cli: Cli, log: Readable, finish: (ending: Ending) => void): () => void {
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
