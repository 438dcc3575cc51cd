import { runInNewContext } from "node:vm";
import { Type } from "@sinclair/typebox";
import type { Failure } from "../backends/backend.ts";
import { messageOf } from "../common/errors.ts";
import { jsonTextsIn } from "../common/json-in-text.ts";
import type { OutputSchema } from "../common/output-schema.ts";
import { isRecord, parseJson, schemaProblems } from "../common/schema.ts";
import { oneLine, paragraphs } from "../common/text.ts";
import { statusOf } from "./lifecycle.ts";
import type { JobRecord } from "./record.ts";

/** How often an answer that misses its schema is sent back. */
export const OUTPUT_REPAIRS = 2;
/** A schema's pattern can take for ever on the wrong text, and would freeze the host. */
const VALIDATION_MS = 10_000;

export type Verdict = { json: string } | { problems: string[] };

/**
 * The validated value of a job with an output schema. When such a job succeeds, its answer is that JSON and nothing else.
 * Undefined for every other job.
 */
export function outputOf({ spec, life }: JobRecord, answer: string): unknown {
  return spec.brief.outputSchema && statusOf(life) === "success" ? parseJson(answer) : undefined;
}

/** Finds the JSON in an answer that matches the schema, or says what is wrong with the likeliest. */
export function judgeAnswer(schema: OutputSchema, answer: string): Verdict {
  try {
    return runInNewContext("judge()", { judge: () => judge(schema, answer) }, { timeout: VALIDATION_MS });
  } catch (error) {
    return { problems: [`The answer could not be validated: ${messageOf(error)}`] };
  }
}

function judge(schema: OutputSchema, answer: string): Verdict {
  const candidates = [...new Set(jsonTextsIn(answer))].map((json) => {
    const value = parseJson(json);
    return { json, value, problems: schemaProblems(Type.Unsafe(schema), value, "answer") };
  });
  const [likeliest] = candidates;
  if (!likeliest) return { problems: ["The answer holds no valid JSON"] };
  const [match, ...otherMatches] = candidates.filter(({ problems }) => problems.length === 0);
  // An example or a draft that happens to match must not stand in for an answer that does not.
  const isDraft = match && match !== likeliest && shareAKey(match.value, likeliest.value);
  if (!match || isDraft) return { problems: likeliest.problems };
  // Of several fences the last counts, but prose does not show which value is meant.
  if (otherMatches.length > 0 && !answer.includes("```"))
    return { problems: ["The answer holds several JSON values, and must hold one"] };
  return { json: match.json };
}

function shareAKey(one: unknown, other: unknown): boolean {
  return isRecord(one) && isRecord(other) && Object.keys(one).some((key) => Object.hasOwn(other, key));
}

export function schemaPrompt(schema: OutputSchema): string {
  return `Your final answer must be one JSON value, with nothing around it, that matches this JSON Schema. If you have a tool for structured output, give it there.\n${JSON.stringify(schema)}`;
}

export function repairPrompt(schema: OutputSchema, problems: string[]): string {
  return paragraphs(
    `Your answer does not match its schema:\n${problems.map((problem) => `- ${oneLine(problem, 500)}`).join("\n")}`,
    "Give the whole answer again, corrected. It replaces your earlier one. Do not repeat your work.",
    schemaPrompt(schema),
  );
}

/** The outcome is one that every release knows, so that each can read the record. */
export function schemaMissed(problems: string[]): Failure {
  return {
    outcome: "error",
    kind: "invalid_output",
    cause: `The answer did not match its output schema in ${OUTPUT_REPAIRS + 1} tries: ${oneLine(problems.join("; "), 1000)}.`,
    next: "Its work is kept. Continue the job with a message, and its answer is validated again.",
  };
}
