import { setTimeout as delay } from "node:timers/promises";

export async function until(condition, what = String(condition), ms = 150_000) {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await delay(25)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for: ${typeof what === "function" ? what() : what}`);
}
