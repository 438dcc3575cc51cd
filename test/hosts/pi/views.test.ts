import { stripVTControlCharacters } from "node:util";
import { initTheme } from "@earendil-works/pi-coding-agent";
import { visibleWidth } from "@earendil-works/pi-tui";
import * as fc from "fast-check";
import { jobLines } from "../../../extensions/subagent/hosts/pi/views/job-lines.ts";
import { expect, SEEDED, test } from "../../support/test.ts";

initTheme("dark");
const plain = { fg: (_colour, text) => text, bold: (text) => text };
const view = {
  id: "job_1",
  label: "scout",
  status: "running",
  model: "mock/main",
  task: "t",
  elapsedMs: 125_000,
  tokens: 1500,
  cost: 0.02,
  remarks: [],
  callCount: 0,
  calls: [],
  text: "",
};

test("a running job shows its model, tool, time, silence, tokens and cost", () => {
  expect(jobLines([{ ...view, activity: "read a.ts", quietMs: 95_000 }], 120, plain, "")).toEqual([
    "● scout · mock/main · 2m05s · quiet 1m35s · 1.5k tokens · $0.0200",
    "  → read a.ts",
  ]);
});

test("lines fit their width in cells, hold no control codes, and are capped in height", async () => {
  const pieces = [
    "/a/very/long/path/".repeat(5),
    "\t",
    "👩‍👩‍👧",
    "漢字",
    "\x1b[2J",
    "\x1b]0;title\x07",
    "\x9b31m",
    "\r",
    "\n".repeat(300),
    "\b",
    "\u202e",
    "# h\n",
    "| a | b |\n|-|-|\n",
    "word ",
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(""));
  const status = fc.constantFrom("queued", "running", "asking", "success", "error");
  const job = fc.record({
    label: text,
    model: text,
    task: text,
    activity: text,
    text,
    status,
    remarks: fc.array(text, { maxLength: 2 }),
    calls: fc.array(text, { maxLength: 2 }),
  });
  await fc.assert(
    fc.property(
      fc.array(job, { minLength: 1, maxLength: 12 }),
      fc.constantFrom(5, 40, 120),
      fc.boolean(),
      (jobs, width, expanded) => {
        const lines = jobLines(
          jobs.map((fields) => ({ ...view, ...fields })),
          width,
          plain,
          expanded ? undefined : "hint",
        );
        expect(lines.length).toBeLessThanOrEqual(expanded ? 660 : 65);
        expect(
          lines.filter(
            (line) =>
              visibleWidth(line) > width ||
              line.includes("[2J") ||
              /[\p{Cc}\u202e]/u.test(stripVTControlCharacters(line)),
          ),
        ).toEqual([]);
      },
    ),
    { ...SEEDED, numRuns: 60 },
  );
});
