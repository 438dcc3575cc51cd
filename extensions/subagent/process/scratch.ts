import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";

/** Files that a child needs for as long as it runs, on whichever machine that is. */
export class Scratch {
  readonly folder: string;
  readonly files = new Map<string, string>();

  constructor(remote: boolean) {
    const name = `deputy-${randomUUID()}`;
    this.folder = remote ? posix.join("/tmp", name) : join(tmpdir(), name);
  }

  /** Returns the path at which the child will find it. */
  file(name: string, content: string): string {
    this.files.set(`${this.folder}/${name}`, content);
    return `${this.folder}/${name}`;
  }

  /** Writes the files on this machine. The child's guard removes them. */
  writeHere(): void {
    if (this.files.size === 0) return;
    mkdirSync(this.folder, { mode: 0o700 });
    for (const [path, content] of this.files) writeFileSync(path, content);
  }
}
