import { parseJson } from "./schema.ts";

const FENCE_LINE = /^[ \t]*```.*$/m;
/** How an object or an array begins, as opposed to a bracket in prose. */
const JSON_OPENING = /^(\{\s*["}]|\[\s*([-\d"[\]{]|true|false|null))/;
const JSON_OPENING_LENGTH = 100;

/** The JSON in a model's answer, whether it stands alone, in a fence or amid prose. The likeliest comes first. */
export function jsonTextsIn(answer: string): string[] {
  if (isJson(answer)) return [answer.trim()];
  // A model that corrects itself does so in its last fence.
  const lastFenceFirst = fencedBlocks(answer).reverse();
  // In prose, the JSON that was asked for is longer than a citation such as [1].
  const longestSpanFirst = bracketedSpans(answer).sort((a, b) => b.length - a.length);
  return [...lastFenceFirst, ...longestSpanFirst].filter(isJson).map((text) => text.trim());
}

function isJson(text: string): boolean {
  return parseJson(text) !== undefined;
}

function fencedBlocks(text: string): string[] {
  // The pieces between fence lines are prose and code in turn.
  return text.split(FENCE_LINE).filter((_, index) => index % 2 === 1);
}

/** The outermost balanced `[…]` and `{…}` spans. One that never closes is cut-off JSON, so its parts are left out too. */
function bracketedSpans(text: string): string[] {
  const spans: string[] = [];
  const openings: number[] = [];
  const tokens = /[[\]{}"]/g;
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const { 0: token, index } = match;
    const isInsideJson = openings.length > 0;
    if (token === '"') {
      // Brackets inside a JSON string open and close nothing.
      if (isInsideJson) tokens.lastIndex = endOfString(text, index);
    } else if (token === "[" || token === "{") {
      if (isInsideJson || JSON_OPENING.test(text.slice(index, index + JSON_OPENING_LENGTH))) openings.push(index);
    } else {
      const start = openings.pop();
      if (start !== undefined && openings.length === 0) spans.push(text.slice(start, index + 1));
    }
  }
  return spans;
}

/** The index after the string whose quote is at `start`. A string with no closing quote ends with its line. */
function endOfString(text: string, start: number): number {
  const string = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?/y;
  string.lastIndex = start;
  return string.test(text) ? string.lastIndex : start + 1;
}
