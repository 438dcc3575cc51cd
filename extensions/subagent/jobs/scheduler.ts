import type { Failure } from "../backends/backend.ts";
import { failed } from "../backends/failures.ts";
import { messageOf } from "../common/errors.ts";
import { ACCOUNT_POLL_MS, type AccountSeat } from "./account-seat.ts";
import type { Job } from "./job.ts";

export interface Ticket {
  job: Job;
  /** Absent on a backend with no accounts. */
  seat?: AccountSeat;
  needsNoSlot?: boolean;
  /** Returns how the job failed, if it did. */
  work(): Promise<Failure | undefined>;
}

/** Starts jobs in order, each when it has both a slot and an account. Until then a job is queued, and its clock stands. */
export class Scheduler {
  concurrency = 1;
  private readonly waiting = new Set<Ticket>();
  private readonly running = new Set<Ticket>();
  private isAdmitting = false;
  private hasChanged = false;
  private poll: NodeJS.Timeout | undefined;

  add(ticket: Ticket): void {
    this.waiting.add(ticket);
    this.reconsider();
  }

  isWaiting(job: Job): boolean {
    return !job.isOver && this.waiting.values().some((ticket) => ticket.job === job);
  }

  /** Called whenever a slot or an account may have come free. */
  reconsider(): void {
    this.hasChanged = true;
    if (!this.isAdmitting) void this.admitUntilSettled();
  }

  /** Jobs that ask may not fill every slot, since the parent that would answer may be waiting for a job behind them. */
  private get hasSlot(): boolean {
    return (
      this.running.size < this.concurrency || this.running.values().every(({ job }) => job.life.phase === "asking")
    );
  }

  private async admitUntilSettled(): Promise<void> {
    this.isAdmitting = true;
    while (this.hasChanged) {
      this.hasChanged = false;
      await this.admitInOrder();
    }
    this.isAdmitting = false;
  }

  private async admitInOrder(): Promise<void> {
    clearTimeout(this.poll);
    const busyLines = new Set<string>();
    for (const ticket of this.waiting) {
      const { job, seat } = ticket;
      if (job.isOver) this.waiting.delete(ticket);
      const hasRoom = ticket.needsNoSlot || this.hasSlot;
      if (job.isOver || !hasRoom || (seat && busyLines.has(seat.line))) continue;
      const ahead = [...this.running].flatMap((other) => other.seat ?? []);
      const obstacle = seat && (await seat.tryToTake(ahead).catch((error) => failed(messageOf(error))));
      if (seat && obstacle === "busy") busyLines.add(seat.line);
      if (obstacle !== "busy") void this.run(ticket, obstacle);
    }
    // Another process gives no word when it leaves an account.
    if (busyLines.size > 0) this.poll = setTimeout(() => this.reconsider(), ACCOUNT_POLL_MS);
  }

  /** Whatever its work does, the job ends. With `refusal` it ends without doing any. */
  private async run(ticket: Ticket, refusal: Failure | undefined): Promise<void> {
    const { job, seat, work } = ticket;
    this.waiting.delete(ticket);
    if (!job.apply({ type: "start" })) return seat?.leave();
    this.running.add(ticket);
    const failure = refusal ?? (await work().catch((error) => failed(messageOf(error))));
    if (seat) await seat.leave();
    await job.finish(failure);
    this.running.delete(ticket);
    this.reconsider();
  }
}
