import { promptWithInstructions } from "../child-run.ts";
import { imageFiles } from "../images.ts";
import type { Invocation, Setting } from "./cli.ts";

/** Gemini cuts a file that it inlines at this many lines, and each line at this many characters. */
const INLINE_LIMIT = 2000;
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
  const stdin = `Do what my message says. It is in ${mention(scratch.file("prompt.txt", prompt))}`;
  return { args: ["--include-directories", scratch.folder], stdin };
}

/** Gemini takes an image only as a file that the prompt mentions. */
export function promptForGemini(setting: Setting): Invocation {
  const { request, scratch } = setting;
  const text = textForGemini(setting);
  const mentions = imageFiles(scratch, request.images).map(mention);
  if (mentions.length === 0) return text;
  return { ...text, args: ["--include-directories", scratch.folder], stdin: `${text.stdin}\n\n${mentions.join(" ")}` };
}

function mention(path: string): string {
  return `@${path.replaceAll("\\", "/").replace(/[^\w/:.-]/g, "\\$&")}`;
}

function inlinesWhole(text: string): boolean {
  const lines = text.split("\n");
  return lines.length <= INLINE_LIMIT && lines.every((line) => line.length <= INLINE_LIMIT) && !text.includes("\0");
}
