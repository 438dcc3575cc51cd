import type { Jobs } from "../../../jobs/jobs.ts";
import type { BridgeRuns } from "../../../service/bridge-runs.ts";
import { CHANNELS, type EventBus } from "./client.ts";
import { progressOf, snapshotOf } from "./snapshots.ts";

/** Sends each change of a run on this session's bus. Returns the function that stops doing so. */
export function relayUpdates(events: EventBus, jobs: Jobs, bridgeRuns: BridgeRuns): () => void {
  let timer: NodeJS.Immediate | undefined;
  const pending: unknown[] = [];
  const check = (): void => {
    for (const workflow of bridgeRuns.all) {
      const progress = progressOf(workflow);
      if (progress === workflow.announced) continue;
      workflow.announced = progress;
      pending.push(snapshotOf(workflow));
    }
    // Updates are sent later, so that a client has the reply with a run's id before the run's first update.
    if (pending.length > 0) timer ??= setImmediate(flush);
  };
  const flush = (): void => {
    timer = undefined;
    for (const snapshot of pending.splice(0)) events.emit(CHANNELS.update, snapshot);
  };
  const unsubscribe = jobs.subscribe(check);
  check();
  return () => {
    unsubscribe();
    clearImmediate(timer);
    flush();
  };
}
