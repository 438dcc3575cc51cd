import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";

/** Files that a child needs for as long as it runs, on whichever machine that is. */
export class Scratch {
  readonly folder: string;
  readonly files = new Map<string, string | Buffer>();
  private readonly programs = new Set<string>();
  private isWritten = false;

  constructor(remote: boolean) {
    const name = `deputy-${randomUUID()}`;
    this.folder = remote ? posix.join("/tmp", name) : join(tmpdir(), name);
  }

  /** Returns the path at which the child will find it. */
  file(name: string, content: string | Buffer): string {
    this.files.set(`${this.folder}/${name}`, content);
    return `${this.folder}/${name}`;
  }

  /** Like `file`, for a script that the child runs on this machine. */
  program(name: string, content: string): string {
    const path = this.file(name, content);
    this.programs.add(path);
    return path;
  }

  /** Writes the files on this machine. The child's guard removes them. */
  writeHere(): void {
    if (this.files.size === 0 || this.isWritten) return;
    this.isWritten = true;
    mkdirSync(this.folder, { mode: 0o700 });
    for (const [path, content] of this.files)
      writeFileSync(path, content, { mode: this.programs.has(path) ? 0o700 : 0o600 });
  }
}
