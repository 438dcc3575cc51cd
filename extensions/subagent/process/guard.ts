import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { execa } from "execa";
import { sourcePath } from "../common/paths.ts";
import type { Launch } from "./launch.ts";
import { remoteGuardScript } from "./launcher.ts";
import type { Mark } from "./mark.ts";

const SCRIPT = sourcePath("process/guard.sh");
/** The script needs about three seconds at worst, but a launcher's connection can hang. */
const PATIENCE_MS = 10_000;

export interface Guard {
  /** Resolves once every process with the child's mark is gone. */
  endProcesses(): Promise<void>;
}

/** Starts guard.sh beside the child. Without `sh`, as on Windows, execa's own tree kill is all there is. */
export function startGuard(mark: Mark, { launcher, scratch }: Launch): Guard {
  const args = [mark.id, String(mark.limitKiB), scratch?.folder ?? ""];
  const [program = "", ...rest] = launcher ? [...launcher, "sh"] : ["/bin/sh", SCRIPT, ...args];
  const guard = execa(program, rest, {
    cwd: "/",
    detached: true,
    cleanup: false,
    reject: false,
    stdout: "ignore",
    stderr: "ignore",
  });
  guard.stdin.on("error", () => {});
  if (launcher) guard.stdin.write(remoteGuardScript(readFileSync(SCRIPT, "utf8"), args));
  return {
    async endProcesses() {
      guard.stdin.end();
      await Promise.race([guard, delay(PATIENCE_MS, undefined, { ref: false })]);
      guard.kill("SIGKILL");
    },
  };
}
