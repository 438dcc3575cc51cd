import { parseJson } from "../common/schema.ts";
import { statusOf } from "./lifecycle.ts";
import type { JobRecord } from "./record.ts";

/**
 * The validated value of a job with an output schema. When such a job succeeds, its answer is that JSON and nothing else.
 * Undefined for every other job.
 */
export function outputOf({ spec, life }: JobRecord, answer: string): unknown {
  return spec.brief.outputSchema && statusOf(life) === "success" ? parseJson(answer) : undefined;
}
