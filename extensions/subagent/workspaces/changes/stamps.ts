import { lstatSync, readdirSync, type Stats } from "node:fs";
import { join } from "node:path";
import type { FileChange } from "./record.ts";

const MAX_ENTRIES = 5000;
const NOT_WALKED = [".git", "node_modules"];

/** The size and time of files, by path. That shows that a file changed, but not how. */
export interface Stamps {
  files: [path: string, stamp: string][];
  /** False when the walk stopped at its limit. */
  isComplete: boolean;
  takenAt: number;
}

/** Undefined for a file that is gone, or that we may not look at. */
export function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

/** Stamps the files at `starts`, and those in the folders among them, nearest first. The paths start from `top`. */
export function takeStamps(top: string, starts: string[], isWanted: (path: string) => boolean): Stamps {
  const stamps: Stamps = { files: [], isComplete: true, takenAt: Date.now() };
  const paths = [...starts];
  for (const path of paths) {
    const stats = isWanted(path) ? statsOf(join(top, path)) : undefined;
    if (!stats) continue;
    if (!stats.isDirectory()) {
      stamps.files.push([path, stampOf(stats)]);
      continue;
    }
    const names = namesIn(join(top, path));
    const room = Math.max(0, MAX_ENTRIES - paths.length);
    if (names.length > room) stamps.isComplete = false;
    paths.push(...names.slice(0, room).map((name) => (path ? `${path}/${name}` : name)));
  }
  return stamps;
}

/** `unstamped` holds the files that were there before, but had no stamp. */
export function compareStamps(top: string, before: Stamps, after: Stamps, unstamped: Set<string>): FileChange[] {
  const changes: FileChange[] = [];
  const earlier = new Map(before.files);
  // Each file is looked at again, since the second walk may have stopped before it.
  for (const [path, stamp] of earlier) {
    const stats = statsOf(join(top, path));
    if (!stats || stats.isDirectory()) changes.push({ path, status: "deleted" });
    else if (stampOf(stats) !== stamp) changes.push({ path, status: "modified" });
  }
  for (const path of new Map(after.files).keys()) {
    if (earlier.has(path)) continue;
    if (before.isComplete && !unstamped.has(path)) changes.push({ path, status: "added" });
    else if (wasTouchedSince(join(top, path), before.takenAt)) changes.push({ path, status: "modified" });
  }
  return changes;
}

export function wasTouchedSince(path: string, time: number): boolean {
  return Math.floor(statsOf(path)?.ctimeMs ?? time) >= time;
}

function stampOf({ size, mtimeMs }: Stats): string {
  return `${size} ${mtimeMs}`;
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).filter((name) => !NOT_WALKED.includes(name));
  } catch {
    return [];
  }
}
