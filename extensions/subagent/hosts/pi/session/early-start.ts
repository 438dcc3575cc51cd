import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { plainSetup } from "../../../backends/pi/launch.ts";
import { PiPool } from "../../../backends/pi/pool.ts";
import { readUserSettings } from "../../../common/settings.ts";
import { piParent } from "./parent.ts";
import { processState } from "./process-state.ts";

export function sharedPool(): PiPool {
  processState.pool ??= new PiPool();
  return processState.pool;
}

/** Starts children of the usual kind, before the agent is known. One that turns out not to fit expires unused. */
export function startEarly(ctx: ExtensionContext, count: number): void {
  const parent = piParent(ctx);
  const settings = readUserSettings(parent.agentDir);
  const pool = sharedPool();
  pool.limit = settings.concurrency;
  pool.warm(plainSetup(ctx.cwd, parent, settings), count, ctx.model && `${ctx.model.provider}/${ctx.model.id}`);
}
