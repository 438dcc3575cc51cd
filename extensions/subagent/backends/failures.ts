import { LIMITS, MIB } from "../common/limits.ts";
import { clip } from "../common/text.ts";
import type { Exit } from "../process/child.ts";
import type { BackendFacts, Failure } from "./backend.ts";

const USAGE_LIMIT =
  /usage[ _-]?limit|(?<!disk )quota|insufficient[ _](balance|credit|funds)|credit balance|out of credits|hit your .{0,20}limit|(daily|weekly|monthly|hour) limit|(?<![\w./-]|\w:)402\b/i;
const AUTH =
  /(?<![\w./-]|\w:)401\b|unauthori[sz]ed|authentication|not (logged|signed) in|(invalid|incorrect|no|missing)[ _-](x-)?api[ _-]?key|api key not valid|please (run \S*|sign in|log ?in)/i;

/** A failure in the backend's own words, sorted by those words and by the HTTP status where there is one. */
export function reported(backend: BackendFacts, message: string, status?: number): Failure {
  const cause = clip(message.trim(), 2000) || `${backend.name} failed without a reason.`;
  // A stack frame's names and line numbers say nothing about the cause.
  const words = cause.replace(/^[ \t]+at .*/gm, "");
  if (status === 401 || (status !== 429 && !USAGE_LIMIT.test(words) && AUTH.test(words)))
    return signedOut(backend, cause);
  if (status === 429 || USAGE_LIMIT.test(words)) {
    return {
      outcome: "usage_limit",
      cause,
      next: "Wait for the limit to reset, or ask the user for another model or account.",
    };
  }
  return failed(cause);
}

export function failed(cause: string): Failure {
  return { outcome: "error", cause, next: "Remove the cause, then run the task again." };
}

export function howToSignIn({ login }: BackendFacts): string {
  return `To sign in, ${login}.`;
}

export function howToInstall({ install }: BackendFacts): string {
  return `To install it, ${install}.`;
}

export function signedOut(backend: BackendFacts, cause: string): Failure {
  return { outcome: "auth", cause, next: howToSignIn(backend) };
}

export function notInstalled(backend: BackendFacts, command?: string[]): Failure {
  const program = (command ?? backend.programs()[0])?.[0];
  return {
    outcome: "error",
    kind: "missing_program",
    cause: `The ${backend.name} backend needs the program \`${program}\`, which was not found.`,
    next: `${howToInstall(backend)} If it is elsewhere, set backends.${backend.name}.command in deputy.json.`,
  };
}

export function endedEarly(backend: BackendFacts, exit: Exit): Failure {
  const said = exit.stderr.trim().slice(-1500);
  const failure = reported(backend, `${backend.name} ${exit.how} before it finished.${said ? `\n${said}` : ""}`);
  return exit.code === 127 ? { ...failure, kind: "missing_program", next: howToInstall(backend) } : failure;
}

export function slowStart(backend: BackendFacts, seconds: number): Failure {
  return {
    outcome: "timeout",
    cause: `${backend.name} did not answer within ${seconds} s of starting.`,
    next: `If it is signed out, ${backend.login}. If it is only slow, raise startupSeconds in deputy.json.`,
  };
}

export function outOfTurns(turns: number | undefined): Failure {
  const cause = `The agent reached its limit of ${turns ?? "model"} turns.`;
  return { outcome: "max_turns", cause, next: "Continue the job with a message, or raise the agent's maxTurns." };
}

export function unfinished(cause: string): Failure {
  return { outcome: "error", cause, next: "Continue the job with a message, or run a smaller task." };
}

export const EMPTY_ANSWER: Failure = unfinished("The model's last reply was empty.");
export const CUT_OFF: Failure = unfinished("The reply was cut off at the model's output limit.");
export const LINE_TOO_LONG: Failure = unfinished(
  `The child wrote a line over the limit of ${LIMITS.protocolLineLength / MIB} MiB.`,
);
export const STOPPED: Failure = {
  outcome: "stopped",
  cause: "The job was stopped.",
  next: "Continue it with a message, if it is still wanted.",
};
