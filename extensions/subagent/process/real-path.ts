import { readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, sep } from "node:path";

const MAX_LINKS = 40;

/** Where a write to the absolute `path` would land, with every link followed. The path need not exist. */
export function realPathOf(path: string, linksLeft: number = MAX_LINKS): string {
  try {
    return realpathSync.native(path);
  } catch {
    if (dirname(path) === path) return path;
    const folder = realPathOf(dirname(path), linksLeft);
    const entry = join(folder, basename(path));
    const target = linksLeft > 0 ? linkTarget(entry) : undefined;
    if (target === undefined) return entry;
    // `join` would fold a `..` in the target before the links ahead of it are followed.
    return realPathOf(isAbsolute(target) ? target : `${folder}${sep}${target}`, linksLeft - 1);
  }
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}
