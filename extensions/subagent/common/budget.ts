import { type Static, Type } from "@sinclair/typebox";

/** The most that a job or a workflow may spend. With both set, the one that is reached first holds. */
export const Budget = Type.Object(
  {
    usd: Type.Optional(Type.Number({ exclusiveMinimum: 0, description: "US dollars, as the backends report them" })),
    tokens: Type.Optional(Type.Integer({ minimum: 1, description: "Input, output and cached tokens together" })),
  },
  { additionalProperties: false, minProperties: 1 },
);
export type Budget = Static<typeof Budget>;
