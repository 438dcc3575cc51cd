import { createHash } from "node:crypto";

/*
 * The seed decides everything that the soak does. A batch is one call. It has a `kind` of work, a `lane` that starts it,
 * a `way` in which it is started, its `tasks`, and perhaps a `kill`.
 */

export const KINDS = ["reader", "sandbox", "worktree", "check", "workflow"];
const SIZES = { reader: 8, sandbox: 2, worktree: 2, check: 2, workflow: 2 };
/** These are weights. The steady window is never killed, so that its heap has time to show a leak. */
const WINDOWS = { steady: 3, victim: 2 };
const WAYS = { foreground: 16, background: 12, wait: 4, away: 2, esc: 1, reload: 1 };
const FAULTS = { none: 94, garbage: 3, provider: 1.5, killed: 1.5 };

function randomSource(seed) {
  let draws = 0;
  const next = () => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    next,
    pick(weights) {
      let left = next() * Object.values(weights).reduce((sum, weight) => sum + weight);
      for (const [name, weight] of Object.entries(weights)) {
        left -= weight;
        if (left < 0) return name;
      }
    },
    shuffle: (items) =>
      items
        .map((item) => ({ item, place: next() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}

function drawBatch(random, kind, isDetached) {
  const lane = random.pick(isDetached ? { shell: 2, steady: 1, victim: 1 } : WINDOWS);
  const way = isDetached ? "detached" : random.pick(WAYS);
  const size = isDetached && kind !== "workflow" ? 1 : SIZES[kind];
  const faults = kind === "check" ? { ...FAULTS, unfixed: 10 } : FAULTS;
  const tasks = Array.from({ length: size }, (_, slot) => {
    const fault = kind === "workflow" ? "none" : random.pick(faults);
    return { slot, fault: way === "esc" && slot === size - 1 ? "hangs" : fault, isApplied: random.next() < 0.5 };
  });
  return { kind, lane, way, tasks, isConfined: kind === "worktree" && random.next() < 0.5 };
}

/** A kill comes some time after one of the batch's model requests, or after its start if `request` is 0. */
function drawKill(random, { kind, lane, way, tasks }) {
  const requestsPerTask = { reader: 1, workflow: 1, sandbox: 2, worktree: 2, check: 3 }[kind];
  const hitsWindow = way !== "detached" || (lane === "victim" && random.next() < 0.5);
  return {
    target: hitsWindow ? "window" : "detached",
    request: Math.floor(random.next() * (tasks.length * requestsPerTask + 1)),
    // Most delays are short, because storing and delivering a result take only milliseconds.
    delayMs: Math.round(random.next() ** 2 * 500),
    holdsReply: random.next() < 0.4,
  };
}

/** The kinds take turns, or nearly every kill would hit a batch of readers. */
function addKills(random, batches, count) {
  const killable = batches.filter(({ lane, way }) => way === "detached" || (lane === "victim" && way !== "esc"));
  const queues = KINDS.map((kind) => random.shuffle(killable.filter((batch) => batch.kind === kind)));
  const inTurns = killable.flatMap((_, turn) => queues.flatMap((queue) => queue[turn] ?? []));
  for (const batch of inTurns.slice(0, count)) batch.kill = drawKill(random, batch);
}

/** A small run has a larger share of costly jobs and of kills, so that it still meets each of them. */
export function drawBatches(jobs, seed) {
  const random = randomSource(seed);
  const ofEachCostlyKind = Math.max(jobs * 0.032, Math.min(jobs / 14, 24));
  const kills = Math.max(jobs * 0.014, Math.min(jobs / 12, 24));
  const drawn = [];
  let total = 0;
  const drawUpTo = (goal, draw) => {
    while (total < goal) {
      drawn.push(draw());
      total += drawn.at(-1).tasks.length;
    }
  };
  for (const kind of KINDS.slice(1)) drawUpTo(total + ofEachCostlyKind, () => drawBatch(random, kind, false));
  const detachedKinds = { reader: 4, sandbox: 1, worktree: 1, check: 1, workflow: 1 };
  drawUpTo(total + ofEachCostlyKind, () => drawBatch(random, random.pick(detachedKinds), true));
  drawUpTo(jobs, () => drawBatch(random, "reader", false));

  const batches = random.shuffle(drawn);
  for (const [number, batch] of batches.entries()) {
    Object.assign(batch, { number, name: `batch ${number}` });
    for (const task of batch.tasks)
      Object.assign(task, { text: `${batch.name} task ${task.slot}`, key: `${number}-${task.slot}` });
  }
  addKills(random, batches, Math.ceil(kills));
  return batches;
}
