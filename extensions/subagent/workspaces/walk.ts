import type { Dirent } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";

export interface Entry {
  path: string;
  kind: Pick<Dirent, "isFile" | "isDirectory" | "isSymbolicLink">;
}

/** All that lies under `folder`, with each folder before its contents. It follows no link. */
export async function walk(folder: string, onUnreadable: (error: unknown) => void): Promise<Entry[]> {
  const entries: Entry[] = [];
  const folders = [folder];
  // The loop also visits the folders that are added during it.
  for (const current of folders) {
    const children = await readdir(current, { withFileTypes: true }).catch(onUnreadable);
    for (const child of children ?? []) {
      const path = join(current, child.name);
      entries.push({ path, kind: child });
      if (child.isDirectory()) folders.push(path);
    }
  }
  return entries;
}
