import { isRecord, parseJson } from "../common/schema.ts";
import { oneLine } from "../common/text.ts";
import type { Condition } from "../plans/plan.ts";
import { asText, fillTemplate, type TemplateValues } from "./templates.ts";

export const COMPARISONS = ["equals", "notEquals", "empty", "greaterThan", "lessThan", "in"] as const;

/**
 * Values are compared as trimmed text, so that the input `3` and an answer of "yes" with a line break after it mean what
 * they seem to. Throws when a field is missing or a number is needed, because a guess would decide what runs.
 */
export function holds(condition: Condition, values: TemplateValues): boolean {
  const text = fillTemplate(condition.value, values).trim();
  const isSameAs = (operand: unknown): boolean =>
    isEqual(text, typeof operand === "string" ? fillTemplate(operand, values) : operand);
  if (condition.equals !== undefined) return isSameAs(condition.equals);
  if (condition.notEquals !== undefined) return !isSameAs(condition.notEquals);
  if (condition.in) return condition.in.some(isSameAs);
  if (condition.empty !== undefined) return isEmpty(text) === condition.empty;
  // An output that has not been made is neither greater nor less than anything.
  if (text === "") return false;
  const number = numberIn(text);
  if (number === undefined)
    throw new Error(`${condition.value} is "${oneLine(text, 60)}", which cannot be compared with a number.`);
  const { greaterThan = -Infinity, lessThan = Infinity } = condition;
  return number > greaterThan && number < lessThan;
}

export function isEqual(text: string, operand: unknown): boolean {
  return typeof operand === "number" ? numberIn(text.trim()) === operand : text.trim() === asText(operand).trim();
}

/** As in `{outputs.tests.exitCode} equals 0`. */
export function describeCondition(condition: Condition): string {
  const used = COMPARISONS.filter((name) => condition[name] !== undefined);
  return [condition.value, ...used.map((name) => `${name} ${JSON.stringify(condition[name])}`)].join(" ");
}

function numberIn(text: string): number | undefined {
  return text !== "" && Number.isFinite(Number(text)) ? Number(text) : undefined;
}

function isEmpty(text: string): boolean {
  const value = parseJson(text);
  if (Array.isArray(value) || isRecord(value)) return Object.keys(value).length === 0;
  return text === "" || value === null || value === "";
}
