import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { CHILD_MARKER } from "../common/vocabulary.ts";
import { childEnvironment, type Environment } from "./environment.ts";
import { READY, remoteGuardScript, remoteScript } from "./launcher.ts";

const GUARD = fileURLToPath(new URL("guard.sh", import.meta.url));
/** How long output may keep coming after the exit. A grandchild can hold the pipe open for ever. */
const DRAIN_MS = 500;

/** Files that a child needs for as long as it runs, on whichever machine that is. */
export class Scratch {
  readonly folder: string;
  readonly files = new Map<string, string>();

  constructor(remote: boolean) {
    this.folder = (remote ? posix.join : join)(remote ? "/tmp" : tmpdir(), `deputy-${randomUUID()}`);
  }

  /** Returns the path at which the child will find it. */
  file(name: string, content: string): string {
    this.files.set(`${this.folder}/${name}`, content);
    return `${this.folder}/${name}`;
  }
}

export interface Launch {
  command: string[];
  /** As the child sees it. */
  cwd: string;
  /** Changes to the inherited environment. Only these cross a launcher. */
  env: Environment;
  scratch?: Scratch;
  launcher?: string[];
}

export interface Exit {
  /** Follows the program's name: "exited with code 1". */
  how: string;
  code?: number;
  stderr: string;
}

export interface Child {
  stdin: Writable;
  stdout: Readable;
  /** Decoded. */
  stderr: Readable;
  /** Settles once the process is gone and its output is read. Never rejects. */
  exited: Promise<Exit>;
  /** Ends the process and all that it started, also in other process groups. */
  end(): Promise<void>;
}

export function startChild(request: Launch): Child {
  const id = randomUUID();
  const launch = { ...request, env: { ...request.env, PWD: request.cwd, [CHILD_MARKER]: id } };
  const { launcher, scratch } = launch;
  const [program = "", ...args] = launcher ? [...launcher, "sh"] : launch.command;
  if (!launcher && scratch?.files.size) {
    mkdirSync(scratch.folder, { mode: 0o700 });
    for (const [path, content] of scratch.files) writeFileSync(path, content);
  }
  const subprocess = execa(program, args, {
    cwd: launcher ? undefined : launch.cwd,
    env: childEnvironment(launcher ? {} : launch.env),
    extendEnv: false,
    buffer: false,
    reject: false,
    killDescendants: true,
  });
  const releaseGuard = startGuard([id, scratch?.folder ?? ""], launcher);
  const { stdin, stdout } = launcher ? afterHandshake(subprocess, remoteScript(launch)) : subprocess;
  // A child that dies early closes its stdin; its exit tells the story.
  subprocess.stdin.on("error", () => {});
  let stderr = "";
  subprocess.stderr.setEncoding("utf8").on("data", (chunk: string) => {
    stderr = (stderr + chunk).slice(-8000);
  });
  const exited = new Promise<Omit<Exit, "stderr">>((resolve) => {
    subprocess.nodeChildProcess.once("exit", (code, signal) =>
      resolve(code === null ? { how: `was killed by ${signal}` } : { how: `exited with code ${code}`, code }),
    );
    void subprocess.then((result) =>
      resolve({ how: `could not start (${result.originalMessage ?? result.shortMessage})` }),
    );
  }).then(async (exit) => {
    await Promise.race([
      Promise.allSettled([finished(stdout), finished(subprocess.stderr)]),
      delay(DRAIN_MS, undefined, { ref: false }),
    ]);
    return { ...exit, stderr };
  });
  let ended: Promise<void> | undefined;
  const end = async (): Promise<void> => {
    await releaseGuard();
    subprocess.kill("SIGKILL");
    await exited;
    for (const stream of [subprocess.stdin, subprocess.stdout, subprocess.stderr]) stream.destroy();
  };
  return { stdin, stdout, stderr: subprocess.stderr, exited, end: () => (ended ??= end()) };
}

/** Starts guard.sh beside the child. Without `sh`, as on Windows, execa's own tree kill is all there is. */
function startGuard(args: string[], launcher: string[] | undefined): () => Promise<unknown> {
  const [program = "", ...rest] = launcher ? [...launcher, "sh"] : ["/bin/sh", GUARD, ...args];
  const guard = execa(program, rest, {
    cwd: "/",
    detached: true,
    cleanup: false,
    reject: false,
    stdout: "ignore",
    stderr: "ignore",
  });
  guard.stdin.on("error", () => {});
  if (launcher) guard.stdin.write(remoteGuardScript(readFileSync(GUARD, "utf8"), args));
  return async () => {
    guard.stdin.end();
    await Promise.race([guard, delay(10_000, undefined, { ref: false })]);
    guard.kill("SIGKILL");
  };
}

/** Holds input back until the far shell has read its script, and drops whatever a login prints before that. */
function afterHandshake(
  far: { stdin: Writable; stdout: Readable },
  script: string,
): { stdin: Writable; stdout: Readable } {
  const [stdin, stdout] = [new PassThrough(), new PassThrough()];
  let greeting = Buffer.alloc(0);
  const awaitReady = (chunk: Buffer): void => {
    greeting = Buffer.concat([greeting.subarray(-READY.length), chunk]);
    const at = greeting.indexOf(READY);
    if (at < 0) return;
    stdout.write(greeting.subarray(at + READY.length));
    far.stdout.off("data", awaitReady).pipe(stdout, { end: false });
    stdin.pipe(far.stdin);
  };
  far.stdout.on("data", awaitReady).on("end", () => stdout.end());
  far.stdin.write(script);
  return { stdin, stdout };
}
