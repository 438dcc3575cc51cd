import { type Static, type TSchema, type TUnsafe, Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { messageOf, Refusal } from "./errors.ts";

/** A string from a fixed list, in the one JSON Schema form that every model provider accepts. */
export function oneOf<const Values extends readonly string[]>(
  values: Values,
  options: { description?: string } = {},
): TUnsafe<Values[number]> {
  return Type.Unsafe<Values[number]>({ type: "string", enum: [...values], ...options });
}

/** Every way in which `value` misses `schema`, each with its place: `chain[2].expand.from is missing`. */
export function schemaProblems(schema: TSchema, value: unknown, root = ""): string[] {
  const problems = new Map<string, string>();
  const report = (pointer: string, problem: string): void => {
    const place = `${root}${pointer.replace(/\/(\d+)(?=\/|$)/g, "[$1]").replaceAll("/", ".")}`.replace(/^\./, "");
    if (!problems.has(place)) problems.set(place, `${place} ${problem}`.trim());
  };
  for (const error of Value.Errors(schema, value)) {
    const at = error.instancePath;
    if (error.keyword === "required")
      for (const key of error.params.requiredProperties) report(`${at}/${key}`, "is missing");
    else if (error.keyword === "boolean") report(at, "is not allowed here");
    else if (error.keyword === "enum") report(at, `must be one of ${error.params.allowedValues.join(", ")}`);
    else if (error.keyword !== "additionalProperties") report(at, error.message);
  }
  return [...problems.values()];
}

export function checked<Schema extends TSchema>(schema: Schema, value: unknown, subject: string): Static<Schema> {
  if (Value.Check(schema, value)) return value;
  throw new Refusal("invalid", `${subject}: ${schemaProblems(schema, value).join("; ")}. Correct it and try again.`);
}

/** For a file that a person wrote, which may be empty. */
export function parseJsonFile<Schema extends TSchema>(schema: Schema, path: string, text: string): Static<Schema> {
  let value: unknown;
  try {
    value = JSON.parse(text.trim() ? text : "{}");
  } catch (error) {
    throw new Refusal("invalid", `${path} is not JSON: ${messageOf(error)}. Look for a comment or a trailing comma.`);
  }
  return checked(schema, value, path);
}

/** Undefined for text that is not JSON, which no schema here accepts. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Models fill the parameters they do not mean with "", [] or null. */
export function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutBlanks);
  if (!isRecord(value)) return value;
  const isBlank = (item: unknown): boolean =>
    item === null || (typeof item === "string" && !item.trim()) || (Array.isArray(item) && item.length === 0);
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => (isBlank(item) ? [] : [[key, withoutBlanks(item)]])),
  );
}
