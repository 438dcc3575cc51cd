import type { Budget } from "../common/budget.ts";
import type { OutputSchema } from "../common/output-schema.ts";
import type { ContextMode, Isolation, Scope } from "../common/vocabulary.ts";
import type { Check } from "../jobs/check-record.ts";

/** Every way in describes its work as a plan. Each step becomes one job. */
export interface Plan {
  phases: Phase[];
  /** Fills `{task}`. */
  task?: string;
  /** Whether tasks hold placeholders, and a failure ends the plan. Otherwise they are literal and independent. */
  chained: boolean;
  scope?: Scope;
  /** These override every agent's own choice. */
  context?: ContextMode;
  isolation?: Isolation;
}

/**
 * How a host's callers name models.
 * - `pi`: a model with no backend prefix is one of pi's.
 * - `backend`: such a model is for the agent's own backend.
 * - `runner`: as `backend`, and the model and effort go to a CLI as written, as the sub-agents-skills runner passes them.
 */
export type ModelStyle = "pi" | "backend" | "runner";

export interface Step {
  /** Where it stands in the caller's input, for messages: `tasks[2]`. */
  place?: string;
  /** Absent for a plain assistant with no instructions of its own. */
  agent?: string;
  task: string;
  label?: string;
  /** Names its answer for later phases. */
  as?: string;
  model?: string;
  thinking?: string;
  cwd?: string;
  /** Turns the sandbox on. False leaves that to the agent and the settings, so it never turns it off. */
  sandbox?: boolean;
  /** Runs after the agent's own check, and never in its place. */
  check?: Check;
  /** Takes the place of the agent's own. */
  outputSchema?: OutputSchema;
  /** What this one job may spend. */
  budget?: Budget;
  /** Set on a follow-up whose task the user typed, which the main agent has therefore not seen. */
  isUsersMessage?: boolean;
  /** A note to add to the job's result. */
  note?: string;
  /** The rest is for hosts in which the user, or the user's own tool, makes the call. */
  backend?: string;
  /** `pi` unless it is given. */
  modelStyle?: ModelStyle;
  /** Can narrow the agent's access, and never widen it. */
  access?: "read" | "edit";
  maxTurns?: number;
  timeoutSeconds?: number;
  /** Only the user may set `maxTurns` or `timeoutSeconds` above the agent's own. */
  mayRaiseLimits?: boolean;
  account?: string;
  /** The user's words, which lift the job caps and the queue for this step. */
  override?: string;
  /** Further folders to work in. Only the user may name them, since a confined writer can change them. */
  addDirs?: string[];
}

export interface FanOut {
  from: string;
  path: string;
  item: string;
  maxItems: number;
}

export type Phase<S = Step> = { label?: string } & (
  | { kind: "step"; steps: [S] }
  | { kind: "parallel"; steps: S[]; concurrency?: number; as?: string }
  | { kind: "fan-out"; steps: [S]; concurrency?: number; as: string; expand: FanOut }
);

export function singleStep(step: Step, options: Omit<Plan, "phases" | "chained"> = {}): Plan {
  return { ...options, chained: false, phases: [{ kind: "step", steps: [step] }] };
}

/** The most jobs that these phases can start. */
export function countJobs(phases: Phase<unknown>[]): number {
  return phases.reduce(
    (sum, phase) => sum + (phase.kind === "fan-out" ? phase.expand.maxItems : phase.steps.length),
    0,
  );
}
