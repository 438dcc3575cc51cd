import { paragraphs } from "../../common/text.ts";
import { promptWithInstructions } from "../child-run.ts";
import { imageFiles } from "../images.ts";
import type { Invocation, Setting } from "./cli.ts";

/** Gemini cuts a file that it inlines at this many lines, and each line at this many characters. */
const INLINE_LIMIT = 2000;
const IMAGES_NOTE = "Gemini takes no image in a prompt, so the agent was told to open each one with read_file.";
const MENTION = /(?<!\\)@(?=\S)/g;

/**
 * Gemini takes any `@word` in a prompt for a file to inline, rewrites the text around it, and has no flag against that.
 * It leaves the content of an inlined file alone, so a prompt with such a word goes in as a file.
 */
function textForGemini({ request, scratch }: Setting): Invocation {
  // Its only place for instructions would replace its whole system prompt.
  const prompt = promptWithInstructions(request);
  if (!prompt.match(MENTION)) return { args: [], stdin: prompt };
  if (!inlinesWhole(prompt)) {
    return {
      args: [],
      stdin: `Below, read each backslash before an at sign as if it were not there.\n\n${prompt.replace(MENTION, "\\@")}`,
      note: "The task is too long to pass to Gemini as a file, so each @ in it got a backslash that keeps it from being read as a file's name.",
    };
  }
  const path = scratch
    .file("prompt.txt", prompt)
    .replaceAll("\\", "/")
    .replace(/[^\w/:.-]/g, "\\$&");
  return { args: ["--include-directories", scratch.folder], stdin: `Do what my message says. It is in @${path}` };
}

/** Gemini skips an image that a prompt mentions, and says nothing, so its model is asked to open each one itself. */
export function promptForGemini(setting: Setting): Invocation {
  const { request, scratch } = setting;
  const paths = imageFiles(scratch, request.images);
  if (paths.length === 0) return textForGemini(setting);
  const task = `${request.task}\n\nBefore anything else, open each image with read_file:\n${paths.join("\n")}`;
  const { stdin, note } = textForGemini({ ...setting, request: { ...request, task } });
  return { args: ["--include-directories", scratch.folder], stdin, note: paragraphs(note, IMAGES_NOTE) };
}

function inlinesWhole(text: string): boolean {
  const lines = text.split("\n");
  return lines.length <= INLINE_LIMIT && lines.every((line) => line.length <= INLINE_LIMIT) && !text.includes("\0");
}
