import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { FAILURES } from "../../../backends/backend.ts";

const OUTCOMES: string[] = ["success", ...FAILURES];
const WithJobs = Type.Object({
  details: Type.Object({ jobs: Type.Array(Type.Object({ id: Type.String(), status: Type.String() })) }),
});

/** The ids of the jobs whose results a stored conversation holds, in a tool's result or in a notice. */
export function resultsIn(entries: SessionEntry[]): Set<string> {
  const messages = entries.map((entry): unknown => (entry.type === "message" ? entry.message : entry));
  const jobs = messages.flatMap((message) => (Value.Check(WithJobs, message) ? message.details.jobs : []));
  return new Set(jobs.filter(({ status }) => OUTCOMES.includes(status)).map(({ id }) => id));
}
