import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type Static, Type } from "@sinclair/typebox";
import { lock } from "proper-lockfile";
import type { Failure } from "../backends/backend.ts";
import { STOPPED } from "../backends/failures.ts";
import { tokensOf, type Usage } from "../backends/usage.ts";
import { makePrivateFolder, readStored, writePrivate } from "../common/files.ts";
import { storePath } from "../common/paths.ts";
import type { Account } from "../common/settings.ts";
import { isAlive } from "./store.ts";

const AccountState = Type.Object({
  coolsUntil: Type.Number(),
  /** By job. `pid` is set while the job holds a place on the account. */
  jobs: Type.Record(
    Type.String(),
    Type.Object({ at: Type.Number(), usd: Type.Number(), tokens: Type.Number(), pid: Type.Optional(Type.Integer()) }),
  ),
});
type AccountState = Static<typeof AccountState>;

const Ledger = Type.Object({ version: Type.Literal(1), accounts: Type.Record(Type.String(), AccountState) });
type Ledger = Static<typeof Ledger>;

const HOUR_MS = 3_600_000;
const POLL_MS = 300;

export type Standing = { state: "ready" | "busy" } | { state: "cooling" | "capped"; why: string };

/** One backend's accounts, as every window sees them through a shared, locked file. */
export class Accounts {
  private readonly path: string;
  private readonly backend: string;
  private readonly accounts: Account[];

  constructor(agentDir: string, backend: string, accounts: Account[]) {
    this.path = storePath(agentDir, "accounts", `${encodeURIComponent(backend)}.json`);
    this.backend = backend;
    this.accounts = accounts;
  }

  standing(account: Account, ledger: Ledger = this.read()): Standing {
    const { coolsUntil, jobs } = stateOf(ledger, account);
    const { spendCap: cap, maxJobs = Number.POSITIVE_INFINITY } = account;
    const recent = Object.values(jobs).filter(({ at }) => cap && at > Date.now() - cap.hours * HOUR_MS);
    for (const unit of ["usd", "tokens"] as const) {
      const spent = recent.reduce((sum, job) => sum + job[unit], 0);
      const limit = cap?.[unit];
      if (limit && spent >= limit)
        return {
          state: "capped",
          why: `${account.name} has spent ${Number(spent.toFixed(4))} of its ${limit} ${unit} in ${cap.hours} h`,
        };
    }
    if (coolsUntil > Date.now())
      return {
        state: "cooling",
        why: `${account.name} is at its usage limit until ${new Date(coolsUntil).toISOString()}`,
      };
    return {
      state: Object.values(jobs).filter(({ pid, at }) => pid && isAlive(pid, at)).length >= maxJobs ? "busy" : "ready",
    };
  }

  /** Takes a place on the first account that can be used, and waits while the only obstacle is other jobs. */
  async acquire(
    job: string,
    pinned: string | undefined,
    tried: string[],
    signal: AbortSignal,
  ): Promise<Account | Failure> {
    const candidates = this.accounts.filter((account) => (pinned ? account.name === pinned : !account.explicitOnly));
    while (!signal.aborted) {
      const found = await this.update((ledger): Account | Failure | undefined => {
        const standings = candidates.map(
          (account): Standing =>
            tried.includes(account.name)
              ? { state: "cooling", why: `${account.name} is at its usage limit` }
              : this.standing(account, ledger),
        );
        const account = candidates[standings.findIndex(({ state }) => state === "ready")];
        if (account) stateOf(ledger, account).jobs[job] = { at: Date.now(), usd: 0, tokens: 0, pid: process.pid };
        return (
          account ?? (standings.some(({ state }) => state === "busy") ? undefined : this.refusal(standings, pinned))
        );
      });
      if (found) return found;
      await delay(POLL_MS);
    }
    return STOPPED;
  }

  /** Records what a job has spent so far. Returns the failure that ends it, if the account is now at its cap. */
  charge(account: Account, job: string, usage: Usage): Promise<Failure | undefined> {
    return this.update((ledger) => {
      stateOf(ledger, account).jobs[job] = {
        at: Date.now(),
        usd: usage.cost,
        tokens: tokensOf(usage),
        pid: process.pid,
      };
      const standing = this.standing(account, ledger);
      return standing.state === "capped" ? this.refusal([standing], account.name) : undefined;
    });
  }

  release(account: Account, job: string, usage: Usage, hitLimit: boolean): Promise<void> {
    return this.update((ledger) => {
      const state = stateOf(ledger, account);
      const oldest = Date.now() - (account.spendCap?.hours ?? 0) * HOUR_MS;
      state.jobs[job] = { at: Date.now(), usd: usage.cost, tokens: tokensOf(usage) };
      state.jobs = Object.fromEntries(
        Object.entries(state.jobs).filter(([, { at, pid }]) => at > oldest || (pid && isAlive(pid, at))),
      );
      if (hitLimit) state.coolsUntil = Date.now() + (account.cooldownMinutes ?? 60) * 60_000;
    });
  }

  private refusal(standings: Standing[], pinned: string | undefined): Failure {
    const reasons = standings.flatMap((standing) => ("why" in standing ? standing.why : []));
    const cause = `No ${this.backend} account can be used: ${reasons.join("; ") || (pinned ? `"${pinned}" is no longer in deputy.json` : "each is explicitOnly")}.`;
    if (standings.length > 0 && standings.every(({ state }) => state === "capped")) {
      return { outcome: "budget", cause, next: "Do not retry. Only the user can raise the cap, in deputy.json." };
    }
    const outcome = pinned && standings.length > 0 ? "usage_limit" : "no_account";
    return { outcome, cause, next: "Wait until one is free again, or ask the user to name or add an account." };
  }

  /** A damaged ledger is not read as an empty one, since that would lift the caps. */
  private read(): Ledger {
    const ledger = existsSync(this.path) ? readStored(Ledger, this.path) : { version: 1 as const, accounts: {} };
    if (!ledger) throw new Error(`${this.path} is damaged. Delete it to start counting spend and cooldowns afresh.`);
    return ledger;
  }

  private async update<Result>(change: (ledger: Ledger) => Result): Promise<Result> {
    await makePrivateFolder(dirname(this.path));
    // A lock is "compromised" when the machine slept through it; the write is atomic all the same.
    const unlock = await lock(this.path, {
      realpath: false,
      retries: { retries: 200, minTimeout: 10, maxTimeout: 100 },
      onCompromised: () => {},
    });
    try {
      const ledger = this.read();
      const before = JSON.stringify(ledger);
      const result = change(ledger);
      if (JSON.stringify(ledger) !== before) await writePrivate(this.path, JSON.stringify(ledger));
      return result;
    } finally {
      await unlock().catch(() => {});
    }
  }
}

function stateOf(ledger: Ledger, { name }: Account): AccountState {
  const state = ledger.accounts[name] ?? { coolsUntil: 0, jobs: {} };
  ledger.accounts[name] = state;
  return state;
}
