import { setTimeout as delay } from "node:timers/promises";
import { until } from "../support/world.ts";

/** Returns the process id, or undefined if that process had already finished. */
function killDetached({ world, store }, batch) {
  const [{ owner }] = store.jobsOf(batch);
  if (!world.processes().some(({ pid }) => pid === owner.pid)) return undefined;
  try {
    return process.kill(owner.pid, "SIGKILL") && owner.pid;
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

/** Starts a batch, and kills its owner at the moment that was drawn. A window is then reopened. */
export async function startAndKill(soak, lane, batch) {
  const { script, store, kills } = soak;
  const { target, request, delayMs, holdsReply } = batch.kill;
  const killed = Promise.withResolvers();
  const reached = Promise.withResolvers();
  let requests = 0;
  script.listeners.set(batch, async () => {
    if (++requests !== Math.max(request, 1)) return;
    reached.resolve();
    if (holdsReply) await killed.promise;
  });

  let isKilling = false;
  const starting = lane.start(batch).catch((error) => {
    if (!isKilling) throw error;
  });
  // Which process to kill is known only once a detached batch has started.
  if (batch.way === "detached") await starting;
  // A fault can end a job before it has made the request that the kill waits for.
  const isOver = () => requests > 0 && store.jobsOf(batch).every(({ life }) => life.phase === "ended");
  const moment = until(() => requests >= request || isOver(), `the moment to kill ${batch.name}`);
  await Promise.race([reached.promise, moment, starting.then(() => moment)]);
  await delay(delayMs);

  isKilling = true;
  const asked = batch.tasks.filter((task) => script.requests.has(task));
  const pid = target === "window" ? await lane.kill() : killDetached(soak, batch);
  if (pid) kills.set(batch, { pid, target, asked });
  script.listeners.delete(batch);
  killed.resolve();
  if (target === "window") await lane.reopen();
}
