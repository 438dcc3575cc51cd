import { closeSync, existsSync, openSync, readSync, statSync } from "node:fs";

const UNFINISHED = ["queued", "running", "asking", "stopping"];

/** What one of pi's session files says about jobs. Each byte of the file is read once. */
export class Conversation {
  /** Every result in it, whether in a tool's reply or in a notice. */
  results = [];
  /** The ids of all the jobs that it shows, finished or not. */
  named = new Set();
  #bytesRead = 0;

  constructor(file) {
    this.file = file;
  }

  hasResultOf(id) {
    return this.catchUp().results.some((result) => result.id === id);
  }

  catchUp() {
    for (const entry of this.#newEntries()) {
      if (entry.type === "session") this.id = entry.id;
      for (const job of (entry.message ?? entry).details?.jobs ?? []) {
        this.named.add(job.id);
        if (!UNFINISHED.includes(job.status)) this.results.push({ id: job.id, outcome: job.status, text: job.text });
      }
    }
    return this;
  }

  #newEntries() {
    if (!existsSync(this.file)) return [];
    const bytes = Buffer.alloc(statSync(this.file).size - this.#bytesRead);
    const descriptor = openSync(this.file);
    readSync(descriptor, bytes, { position: this.#bytesRead });
    closeSync(descriptor);
    const wholeLines = bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
    this.#bytesRead += wholeLines.length;
    return wholeLines.toString().split("\n").filter(Boolean).map(JSON.parse);
  }
}
