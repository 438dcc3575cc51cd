import { type Static, type TSchema, Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { isRecord } from "../common/schema.ts";

/** A schema in the shape of the record it matches: a string or boolean stands for itself, an object for an open object. */
export type Pattern = string | boolean | { "~kind": string } | { [key: string]: Pattern };

export type Matched<P> = P extends { "~kind": string }
  ? Static<P> | (P extends { "~optional": true } ? undefined : never)
  : P extends string | boolean
    ? P
    : { [Key in keyof P]: Matched<P[Key]> };

/** Handles a record if it matches, and says whether it did. */
export type Rule = (record: unknown) => boolean;

export const text = Type.String();
export const maybeText = Type.Optional(Type.String());
export const maybeNumber = Type.Optional(Type.Number());
export const anything = Type.Optional(Type.Unknown());
export const list = Type.Array(Type.Unknown());

function schemaOf(pattern: Pattern): TSchema {
  if (typeof pattern !== "object") return Type.Literal(pattern);
  if ("~kind" in pattern) return pattern;
  return Type.Object(Object.fromEntries(Object.entries(pattern).map(([key, part]) => [key, schemaOf(part)])));
}

/** The `type` that a record must have. A schema has a `type` too, such as "array", which is no field of the record. */
function literalTypeOf(pattern: Pattern): string | undefined {
  if (typeof pattern !== "object" || "~kind" in pattern) return undefined;
  return typeof pattern.type === "string" ? pattern.type : undefined;
}

export function when<const P extends Pattern>(pattern: P, handle: (record: Matched<P>) => unknown): Rule {
  // Every piece of a streamed answer is tried on many rules, and comparing its `type` spares nearly all of that work.
  const type = literalTypeOf(pattern);
  let schema: TSchema | undefined;
  return (record) => {
    if (type !== undefined && !(isRecord(record) && record.type === type)) return false;
    schema ??= schemaOf(pattern);
    if (!Value.Check(schema, record)) return false;
    handle(record as Matched<P>);
    return true;
  };
}

/** Gives a record to the first rule that matches. */
export function firstOf(...rules: Rule[]): Rule {
  return (record) => rules.some((rule) => rule(record));
}
