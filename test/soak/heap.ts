import { readFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../support/world.ts";

/** A window keeps a line of the index for every stored job, whoever ran it. A job that leaked would be many times this. */
const BYTES_PER_JOB = 500;
/** Two snapshots differ by spare children, and by what waits for the next garbage collection. */
const SLACK_BYTES = 1_000_000;

/** Compiled code is left out, since V8 makes and drops megabytes of it as it sees fit. */
function bytesOfData(path) {
  const { snapshot, nodes } = JSON.parse(readFileSync(path, "utf8"));
  const { node_fields: fields, node_types: types } = snapshot.meta;
  const [type, size] = ["type", "self_size"].map((name) => fields.indexOf(name));
  const code = types[type].indexOf("code");
  let bytes = 0;
  for (let node = 0; node < nodes.length; node += fields.length) {
    if (nodes[node + type] !== code) bytes += nodes[node + size];
  }
  return bytes;
}

/** Measures one window's heap after each fifth of its jobs. The snapshots stay in the world's folder, to be compared. */
export class HeapWatch {
  fifths = [];
  #jobs = 0;

  constructor(window, batches, store) {
    this.window = window;
    this.store = store;
    this.total = batches.flatMap(({ tasks }) => tasks).length;
  }

  /** `done` counts the jobs of all the lanes. */
  async after(batch, done) {
    this.#jobs += batch.tasks.length;
    if (this.#jobs < (this.total * (this.fifths.length + 1)) / 5) return;
    // A job stays in memory, with its conversation, until its delivery is stored.
    const isStored = ({ detached, life }) => detached || life.told;
    await until(() => this.store.jobsOf(batch).every(isStored), `the deliveries of ${batch.name} to be stored`);
    // In a new conversation, pi holds nothing of the jobs so far.
    await this.window.newConversation();
    const path = join(this.window.world.root, `fifth-${this.fifths.length + 1}.heapsnapshot`);
    await this.window.pi.send("prompt", { message: `/heap ${path}` });
    this.fifths.push({ jobs: done, bytes: bytesOfData(path) });
  }

  /** Growth counts from the second fifth, by when the window has loaded all that it will use. */
  get growth() {
    const [from, to] = [this.fifths[1] ?? this.fifths[0], this.fifths.at(-1)];
    const jobs = to.jobs - from.jobs;
    return { jobs, bytes: to.bytes - from.bytes, allowed: SLACK_BYTES + jobs * BYTES_PER_JOB };
  }

  *faults() {
    const { jobs, bytes, allowed } = this.growth;
    if (bytes > allowed) yield `The heap grew by ${bytes} bytes in ${jobs} jobs, and ${allowed} are allowed`;
  }
}
