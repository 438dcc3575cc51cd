import { type Static, Type } from "@sinclair/typebox";

/** The JSON Schema that an answer must match. */
export const OutputSchema = Type.Record(Type.String(), Type.Unknown());
export type OutputSchema = Static<typeof OutputSchema>;
