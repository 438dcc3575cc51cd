import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { call, never } from "../support/model.ts";
import { ROOT } from "../support/world.ts";
import { BUILD_REQUEST, REVIEW, scriptTwoWorkers } from "./scenes.ts";
import { onStage } from "./stage.ts";
import { drawSvg, rowsOf } from "./svg.ts";

/* Redraws the README's picture from the screen of real pi under tmux. Only the model is scripted. */

const PICTURE = "docs/terminal.svg";
const REVIEW_REQUEST = "Have reviewer check my uncommitted changes";
const columns = 96;
const textOf = (runs) => runs.map(({ text }) => text).join("");
const isEmpty = (runs) => runs.every(({ text, background, inverse }) => !text.trim() && !background && !inverse);

await onStage({ columns, rows: 60 }, async ({ world, model, startPi, enter, shows, tmux }) => {
  const task = "Review the uncommitted changes";
  world.settings({ agents: { reviewer: { model: "local/scripted" }, worker: { model: "local/scripted" } } });
  model.on(REVIEW_REQUEST, call("subagent", { agent: "reviewer", task }), "One bug: an empty cart gives NaN.");
  model.on(task, call("bash", { command: "git diff HEAD" }), REVIEW);
  scriptTwoWorkers(model, { lastReply: never });

  await startPi();
  await enter(REVIEW_REQUEST);
  await shows(/One bug/);
  await enter(BUILD_REQUEST);
  await shows(/(● worker.*tokens[\s\S]*){2}/);

  const screen = rowsOf((await tmux("capture-pane", "-p", "-e", "-N")).stdout);
  const conversation = screen.slice(screen.findIndex((runs) => textOf(runs).includes(REVIEW_REQUEST)) - 1);
  // pi fills the space above its editor with empty rows, of which one is enough.
  const rows = conversation.filter((runs, row) => !(row > 0 && isEmpty(runs) && isEmpty(conversation[row - 1])));
  const svg = drawSvg(rows, columns);
  if (svg.includes(basename(world.root)) || svg.includes(ROOT)) throw new Error("The screen shows a local path.");
  writeFileSync(join(ROOT, PICTURE), svg);
  console.log(`${rows.map(textOf).join("\n")}\n\nWrote ${PICTURE}.`);
});
