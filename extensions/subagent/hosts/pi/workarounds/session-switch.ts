import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** How long pi gets to close a session after it has aborted the turn for that purpose. */
const CLOSING_MS = 3000;

/**
 * Before `/new`, `/resume` or `/fork` closes a session, pi aborts the running tool with the very signal that Esc fires.
 * The only difference is that a switch is announced first.
 */
export class SessionSwitch {
  private readonly ended: AbortSignal;
  private isAnnounced = false;

  constructor(pi: ExtensionAPI, ended: AbortSignal) {
    this.ended = ended;
    const announce = (): void => {
      this.isAnnounced = true;
    };
    pi.on("session_before_switch", announce);
    pi.on("session_before_fork", announce);
    pi.on("turn_start", () => {
      this.isAnnounced = false;
    });
  }

  /** Whether an abort that comes now is the start of a switch, as far as can be known yet. */
  get isExpected(): boolean {
    return this.isAnnounced;
  }

  /** Another extension may have refused the announced switch. The session then stays open, and the abort was Esc. */
  ifSessionStays(cancel: () => void): void {
    const timer = setTimeout(cancel, CLOSING_MS).unref();
    this.ended.addEventListener("abort", () => clearTimeout(timer));
  }
}
