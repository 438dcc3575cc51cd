import { readFileSync } from "node:fs";

export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.round((values.length - 1) * share)];
}

export const median = (values) => quantile(values, 0.5);

export async function timeOf(action) {
  const began = performance.now();
  await action();
  return performance.now() - began;
}

/** Takes two measurements one after the other. Which comes first changes with the pass, so that the order favours neither. */
export async function pair(pass, measure, measureBase) {
  const first = await (pass % 2 ? measure() : measureBase());
  const second = await (pass % 2 ? measureBase() : measure());
  return pass % 2 ? [first, second] : [second, first];
}

/** Proportional set size, which counts pages that processes share only once. */
export function megabytes(processes) {
  const kilobytes = processes.map(({ pid }) => {
    try {
      return Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]);
    } catch {
      return 0;
    }
  });
  return kilobytes.reduce((sum, size) => sum + size, 0) / 1024;
}
