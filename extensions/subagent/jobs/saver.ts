import { setImmediate as nextTick } from "node:timers/promises";
import { messageOf } from "../common/errors.ts";
import type { JobLog } from "./log.ts";
import type { JobRecord } from "./record.ts";
import type { JobStore } from "./store.ts";

/** This is how much partial text a crash can cost. */
const SAVE_DELAY_MS = 1000;

/** Keeps the store up to date with one job. It writes in the background, and merges changes that pile up behind a write. */
export class Saver {
  /** Why the last save failed. */
  error: string | undefined;
  private readonly store: JobStore;
  private readonly log: JobLog;
  private readonly record: () => JobRecord;
  private readonly onSaved: () => void;
  private writing: Promise<void> = Promise.resolve();
  private unsavedChanges = 0;
  private timer: NodeJS.Timeout | undefined;
  private savedText = "";
  private savedEntries = 0;

  constructor(store: JobStore, log: JobLog, record: () => JobRecord, onSaved: () => void) {
    this.store = store;
    this.log = log;
    this.record = record;
    this.onSaved = onSaved;
  }

  get isUpToDate(): boolean {
    return this.unsavedChanges === 0 && !this.error;
  }

  /** Resolves when the store has everything that was saved so far, or has failed to take it. */
  done(): Promise<void> {
    return this.writing;
  }

  save(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.unsavedChanges++;
    if (this.unsavedChanges === 1) this.writing = this.writeUntilCurrent();
  }

  saveSoon(): void {
    this.timer ??= setTimeout(() => this.save(), SAVE_DELAY_MS).unref();
  }

  private async writeUntilCurrent(): Promise<void> {
    while (this.unsavedChanges > 0) {
      await nextTick();
      const changes = this.unsavedChanges;
      await this.write();
      this.unsavedChanges -= changes;
    }
    this.onSaved();
  }

  private async write(): Promise<void> {
    const { text } = this.log;
    const entries = this.log.entries.slice(this.savedEntries);
    try {
      await this.store.save(this.record(), text === this.savedText ? undefined : text, entries);
      this.savedText = text;
      this.savedEntries += entries.length;
      this.error = undefined;
    } catch (error) {
      this.error = messageOf(error);
    }
  }
}
