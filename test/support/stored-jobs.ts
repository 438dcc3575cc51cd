import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const idOf = (number) => `job_${number.toString(16).padStart(10, "0")}`;

/** Stores a record with no line in the index, as the first release does. */
export function storeRecord(agentDir, record) {
  const folder = join(agentDir, "deputy/jobs", record.id);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "record.json"), JSON.stringify(record));
}
