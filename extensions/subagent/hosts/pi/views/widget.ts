import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { oneLine } from "../../../common/text.ts";
import type { Run } from "../../../workflows/run.ts";
import { viewOf } from "../session/results.ts";
import type { Session } from "../session/session.ts";
import { duration, figuresOf, fit, titleOf } from "./job-lines.ts";
import { drawn } from "./results.ts";

const KEY = "deputy-jobs";
const ROWS = 4;
const TICK_MS = 500;

/** Shows running jobs and workflows above the editor. Returns the function that takes it down. */
export function showWidget(session: Session, ctx: ExtensionContext): () => void {
  if (!ctx.hasUI) return () => {};
  const { ui, mode } = ctx;
  let timer: NodeJS.Timeout | undefined;
  let shown = "";
  const tick = (): void => {
    const rows = rowsOf(session, ui.theme);
    const lines =
      rows.length === 0
        ? []
        : [
            ...rows.slice(0, ROWS),
            ui.theme.fg(
              "dim",
              `${rows.length > ROWS ? `+${rows.length - ROWS} more · ` : ""}/jobs to watch, steer or stop`,
            ),
          ];
    if (lines.join("\n") !== shown)
      setLines(
        ctx,
        KEY,
        lines.length > 0
          ? (width) =>
              fit(
                lines.map((line) => ` ${line}`),
                width,
              )
          : undefined,
      );
    shown = lines.join("\n");
    const isBusy = session.runtime.jobs.current.some((job) => !job.isOver);
    timer = isBusy ? setTimeout(tick, mode === "tui" ? TICK_MS : TICK_MS * 2).unref() : undefined;
  };
  const wake = (): void => {
    timer ??= setTimeout(tick, 50).unref();
  };
  const unsubscribe = session.runtime.jobs.subscribe(wake);
  wake();
  return () => {
    unsubscribe();
    clearTimeout(timer);
    if (shown) ui.setWidget(KEY, undefined);
  };
}

/** An RPC client takes only plain lines, and tells no width. */
export function setLines(
  { ui, mode }: ExtensionContext,
  key: string,
  draw: ((width: number) => string[]) | undefined,
): void {
  if (mode === "tui" && draw) ui.setWidget(key, () => drawn(draw));
  else
    ui.setWidget(
      key,
      draw?.(100).map((line) => oneLine(line)),
    );
}

function rowsOf({ runtime, workflows, onScreen }: Session, theme: Theme): string[] {
  const jobs = runtime.jobs.current.filter((job) => !job.isOver && !job.record.workflow && !onScreen.has(job));
  const jobRows = jobs
    .toSorted((a, b) => Number(a.life.phase === "queued") - Number(b.life.phase === "queued"))
    .map((job) => {
      const view = viewOf(job, "");
      const doing = job.life.phase === "asking" ? job.life.question : (view.activity ?? view.task);
      return (
        titleOf(view, theme) +
        theme.fg("dim", ["", figuresOf(view), oneLine(doing)].filter((part, index) => index === 0 || part).join(" · "))
      );
    });
  return [...workflows.running.map(({ name, run }) => workflowRow(name, run, theme)), ...jobRows];
}

function workflowRow(name: string, { phases, startedAt }: Run, theme: Theme): string {
  const index = Math.max(
    0,
    phases.findIndex(({ status }) => status === "running"),
  );
  const { label = "", jobs = [] } = phases[index] ?? {};
  const done = jobs.length > 1 ? ` ${jobs.filter((job) => job.isOver).length}/${jobs.length}` : "";
  const progress = ` · ${duration(Date.now() - startedAt)} · phase ${index + 1}/${phases.length} ${oneLine(label)}${done}`;
  return `${theme.fg("accent", "◆")} ${theme.bold(oneLine(name, 60))}${theme.fg("dim", progress)}`;
}
