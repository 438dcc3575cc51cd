import { type Static, Type } from "@sinclair/typebox";

/** `input` leaves out cached tokens. `cost` is in US dollars, and 0 where a backend reports none. */
export const Usage = Type.Object({
  input: Type.Number(),
  output: Type.Number(),
  cacheRead: Type.Number(),
  cacheWrite: Type.Number(),
  cost: Type.Number(),
});
export type Usage = Static<typeof Usage>;

/** The tokens in a child's conversation as of its last reply, and the most that its model takes. A backend may tell only one. */
export const ContextFill = Type.Object({ tokens: Type.Optional(Type.Number()), window: Type.Optional(Type.Number()) });
export type ContextFill = Static<typeof ContextFill>;

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };

export function addUsage(total: Usage, more: Partial<Usage>, sign: 1 | -1 = 1): Usage {
  const sum = (key: keyof Usage): number => Math.max(0, total[key] + sign * (more[key] ?? 0));
  return {
    input: sum("input"),
    output: sum("output"),
    cacheRead: sum("cacheRead"),
    cacheWrite: sum("cacheWrite"),
    cost: sum("cost"),
  };
}

export function tokensOf({ input = 0, output = 0, cacheRead = 0, cacheWrite = 0 }: Partial<Usage>): number {
  return input + output + cacheRead + cacheWrite;
}
