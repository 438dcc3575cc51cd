import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const isHead = ({ id }) => id.startsWith("wf_");
export const isStep = (record) => Boolean(record.workflow) && !isHead(record);
export const batchNumberOf = ({ task }) => Number(/batch (\d+)/.exec(task)?.[1]);
/** A record that never reached its end is that of a lost job. */
export const outcomeOf = ({ life }) => (life.phase === "ended" ? (life.failure?.outcome ?? "success") : "lost");

/** Finds a batch's jobs in the store, even those whose start nobody lived to report. It sorts each job into its batch once. */
export class Store {
  #sorted = new Set();
  #idsByBatch = new Map();

  constructor(agentDir) {
    this.root = join(agentDir, "deputy/jobs");
  }

  read(id) {
    const path = join(this.root, id, "record.json");
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  }

  /** The jobs whose results go to whoever started the batch, oldest first. That leaves out a workflow's steps. */
  jobsOf({ number }) {
    const unsorted = readdirSync(this.root).filter((id) => !this.#sorted.has(id));
    for (const record of unsorted.flatMap((id) => this.read(id) ?? [])) {
      this.#sorted.add(record.id);
      if (isStep(record)) continue;
      const ids = this.#idsByBatch.get(batchNumberOf(record)) ?? new Set();
      this.#idsByBatch.set(batchNumberOf(record), ids.add(record.id));
    }
    const records = Array.from(this.#idsByBatch.get(number) ?? [], (id) => this.read(id));
    return records.sort((a, b) => a.createdAt - b.createdAt);
  }
}
