import type { AgentToolResult, MessageRenderer, Theme, ToolRenderResultOptions } from "@earendil-works/pi-coding-agent";
import { Box, type Component } from "@earendil-works/pi-tui";
import { oneLine } from "../../../common/text.ts";
import { capped, fit, type JobView, jobLines, wrap } from "./job-lines.ts";

export interface Details {
  jobs?: JobView[];
}

interface Hints {
  keyHint(keybinding: "app.tools.expand", description: string): string;
}

/** pi draws every component on every frame, so the lines are kept until the width or the theme changes. */
export function drawn(draw: (width: number) => string[]): Component {
  let last: { width: number; lines: string[] } | undefined;
  return {
    render(width) {
      if (last?.width !== width) last = { width, lines: draw(width) };
      return last.lines;
    },
    invalidate() {
      last = undefined;
    },
  };
}

/** Its arguments may be half written, and of any type. */
export function callLine(theme: Theme, tool: string, subject: unknown, detail: unknown): Component {
  const text = (value: unknown): string => (typeof value === "string" ? oneLine(value) : "");
  const parts = [
    theme.fg("toolTitle", theme.bold(tool)),
    text(subject) && theme.fg("accent", text(subject)),
    text(detail) && theme.fg("dim", text(detail)),
  ];
  return drawn((width) => fit([parts.filter(Boolean).join(" ")], width));
}

function body(details: Details | undefined, text: string, expanded: boolean, theme: Theme, hints: Hints): Component {
  const hint = expanded ? undefined : hints.keyHint("app.tools.expand", "to expand");
  return drawn((width) => {
    if (details?.jobs) return jobLines(details.jobs, width, theme, hint);
    const lines = wrap(text, width).map((line) => theme.fg("toolOutput", line));
    const shown = capped(lines, expanded ? 600 : 10, theme);
    return fit(hint && shown !== lines ? [...shown, hint] : shown, width);
  });
}

export function renderToolResult(
  result: AgentToolResult<Details>,
  { expanded }: ToolRenderResultOptions,
  theme: Theme,
  hints: Hints,
): Component {
  const text = result.content.map((block) => (block.type === "text" ? block.text : "")).join("\n");
  return body(result.details, text, expanded, theme, hints);
}

export const renderJobsMessage: MessageRenderer<Details> = ({ details, content }, options, theme) => {
  const failed = details?.jobs?.every(({ remarks }) => remarks[0]?.startsWith("Cause"));
  const box = new Box(options.outputPad, 1, (line) => theme.bg(failed ? "toolErrorBg" : "toolSuccessBg", line));
  box.addChild(callLine(theme, "subagent", undefined, undefined));
  box.addChild(body(details, String(content), options.expanded, theme, options));
  return box;
};
