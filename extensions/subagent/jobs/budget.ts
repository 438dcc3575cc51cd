import { tokensOf, type Usage } from "../backends/usage.ts";
import type { Budget } from "../common/budget.ts";

/** Says how much of the budget is spent, as in "$5.02 of $5", once nothing of it is left. */
export function spentBudget(budget: Budget | undefined, usage: Usage): string | undefined {
  const { usd = Infinity, tokens = Infinity } = budget ?? {};
  if (usage.cost >= usd) return `$${Number(usage.cost.toFixed(6))} of $${usd}`;
  return tokensOf(usage) >= tokens ? `${tokensOf(usage)} of ${tokens} tokens` : undefined;
}
