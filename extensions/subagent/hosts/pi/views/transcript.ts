import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Component, matchesKey, type TUI } from "@earendil-works/pi-tui";
import type { LandingAction } from "../../../common/vocabulary.ts";
import type { Job } from "../../../jobs/job.ts";
import type { TranscriptEntry } from "../../../jobs/record.ts";
import type { Remark } from "../../../jobs/remarks.ts";
import { isCloseKey, LANDING_KEYS, landingKey } from "./diff.ts";
import { fit, headLines, remarksOf, wrap } from "./job-lines.ts";
import { REDRAW_MS, viewOf } from "./view-of.ts";

export type TranscriptAction = "close" | "message" | "stop" | "detach" | LandingAction;

const STYLES: Record<TranscriptEntry["kind"], [string, Parameters<Theme["fg"]>[0]]> = {
  task: ["Task: ", "accent"],
  message: ["Message: ", "accent"],
  question: ["Asks: ", "warning"],
  progress: ["Progress: ", "dim"],
  approval: ["", "warning"],
  check: ["", "muted"],
  tool: ["→ ", "muted"],
  said: ["", "text"],
};

/** Remarks of these kinds repeat an entry of the transcript. */
const SHOWN_AS_ENTRIES: Remark["kind"][] = ["question", "progress", "user"];

function canLand({ isOver, record: { worktree } }: Job): boolean {
  return isOver && worktree !== undefined && !worktree.removed;
}

function canDetach({ isOver, record: { owner, workflow } }: Job): boolean {
  return !isOver && !workflow && owner.pid === process.pid;
}

/** A job's transcript, which follows its end until the user scrolls back. */
export class TranscriptView implements Component {
  private readonly current: () => Job;
  private readonly tui: TUI;
  private readonly theme: Theme;
  private readonly done: (action: TranscriptAction) => void;
  private readonly timer: NodeJS.Timeout;
  private wrapped: { width: number; entries: string[][] } = { width: 0, entries: [] };
  /** The first line shown; undefined while following. */
  private top: number | undefined;
  private lastTop = 0;

  constructor(current: () => Job, tui: TUI, theme: Theme, done: (action: TranscriptAction) => void) {
    this.current = current;
    this.tui = tui;
    this.theme = theme;
    this.done = done;
    this.timer = setInterval(() => tui.requestRender(), REDRAW_MS);
  }

  private get height(): number {
    return Math.max(3, Math.floor(this.tui.terminal.rows * 0.6) - 4);
  }

  render(width: number): string[] {
    const { theme, height } = this;
    const job = this.current();
    const view = viewOf(job);
    const style = ({ kind, text }: TranscriptEntry): string[] =>
      wrap(STYLES[kind][0] + text, width).map((line) => theme.fg(STYLES[kind][1], line));
    if (this.wrapped.width !== width) this.wrapped = { width, entries: [] };
    const { entries } = this.wrapped;
    entries.push(...job.log.entries.slice(entries.length).map(style));
    const lines = [
      ...entries.flat(),
      ...(job.isOver || !view.text ? [] : style({ kind: "said", text: view.text })),
      ...remarksOf(view)
        .filter(({ kind }) => !SHOWN_AS_ENTRIES.includes(kind))
        .flatMap(({ text }) => wrap(text, width).map((line) => theme.fg("dim", line))),
    ];
    this.lastTop = Math.max(0, lines.length - height);
    const top = Math.min(this.top ?? this.lastTop, this.lastTop);
    const endedKeys = canLand(job) ? `m follow up · d diff · ${LANDING_KEYS}` : "m follow up";
    const keys = job.isOver
      ? endedKeys
      : `m ${job.life.phase === "asking" ? "answer" : "steer"} · x stop${canDetach(job) ? " · d detach" : ""}`;
    const rule = theme.fg("border", "─".repeat(width));
    return fit(
      [
        rule,
        ...headLines(view, width, theme),
        ...lines.slice(top, top + height),
        theme.fg("dim", `${keys} · ↑↓ · esc close · ${job.id}`),
        rule,
      ],
      width,
    );
  }

  handleInput(data: string): void {
    const steps = { up: -1, down: 1, pageUp: -this.height, pageDown: this.height } as const;
    for (const key of ["up", "down", "pageUp", "pageDown"] as const) {
      if (!matchesKey(data, key)) continue;
      const top = Math.max(0, (this.top ?? this.lastTop) + steps[key]);
      this.top = top >= this.lastTop ? undefined : top;
      this.tui.requestRender();
    }
    const landing = matchesKey(data, "d") ? "diff" : landingKey(data);
    if (isCloseKey(data)) this.done("close");
    else if (landing && canLand(this.current())) this.done(landing);
    else if (matchesKey(data, "d") && canDetach(this.current())) this.done("detach");
    else if (matchesKey(data, "m")) this.done("message");
    else if (matchesKey(data, "x") && !this.current().isOver) this.done("stop");
  }

  invalidate(): void {
    this.wrapped = { width: 0, entries: [] };
  }

  dispose(): void {
    clearInterval(this.timer);
  }
}
