/** Resolves when `signal` is aborted. Once `over` is aborted, it stops listening and never settles. */
export function whenAborted(signal: AbortSignal, over: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(), { signal: over }));
}
