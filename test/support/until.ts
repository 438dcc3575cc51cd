import { setTimeout as delay } from "node:timers/promises";

/** A look can cost as much as starting a process, so the pauses grow with the wait. */
const pauseAfter = (waited) => Math.min(Math.max(waited / 10, 25), 100);

export async function until(condition, what = String(condition), ms = 150_000) {
  for (const began = Date.now(); Date.now() - began < ms; await delay(pauseAfter(Date.now() - began))) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for: ${typeof what === "function" ? what() : what}`);
}
