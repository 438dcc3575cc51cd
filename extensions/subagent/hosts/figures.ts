const QUIET_MS = 30_000;

/** What a job or a part of a workflow has taken so far. */
interface Figures {
  elapsedMs?: number;
  quietMs?: number;
  tokens: number;
  cost: number;
}

export function duration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${String(seconds % 60).padStart(2, "0")}s`;
}

export function figuresOf({ elapsedMs, quietMs = 0, tokens, cost }: Figures): string {
  return [
    elapsedMs !== undefined && duration(elapsedMs),
    quietMs >= QUIET_MS && `quiet ${duration(quietMs)}`,
    tokens > 0 && `${tokens < 1000 ? tokens : `${(tokens / 1000).toFixed(1)}k`} tokens`,
    cost > 0 && `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
