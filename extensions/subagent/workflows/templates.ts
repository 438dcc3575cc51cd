import { isRecord, parseJson } from "../common/schema.ts";

export interface TemplateValues {
  task?: string;
  previous: string;
  outputs: ReadonlyMap<string, string>;
  item?: { name: string; value: unknown };
}

/** Matches `{name}` and `{name.key.key}`. It captures the name, and then the keys with their dots. */
const PLACEHOLDER = /\{([A-Za-z][\w-]*)((?:\.[\w-]+)*)\}/g;
const FENCE_LINE = /^[ \t]*```.*$/m;
/** How an object or an array begins, as opposed to a bracket in prose. */
const JSON_OPENING = /^(\{\s*["}]|\[\s*([-\d"[\]{]|true|false|null))/;
const JSON_OPENING_LENGTH = 100;

/** Fills in one pass, so that nothing inside a value is ever read as a placeholder. Other braces stay. */
export function fillTemplate(template: string, { task, previous, outputs, item }: TemplateValues): string {
  return template.replace(PLACEHOLDER, (whole: string, name: string, dotted: string) => {
    const path = dotted.split(".").slice(1);
    if (item && (name === item.name || name === "item")) {
      const value = follow(item.value, path);
      if (value === undefined) throw new Error(`An item has no ${path.join(".")}, which ${whole} asks for`);
      return typeof value === "string" ? value : JSON.stringify(value);
    }
    if (name === "outputs") return outputs.get(path.join(".")) ?? whole;
    if (whole === "{previous}") return previous;
    if (whole === "{task}") return task ?? whole;
    return whole;
  });
}

/** A step's task as lists show it, with words in place of the answers that it will be given. */
export function describeTemplate(template: string, task: string | undefined): string {
  const outputs = new Map(outputsNamedIn(template).map((name) => [name, `[the answer "${name}"]`]));
  return fillTemplate(template, { task, previous: "[the previous answer]", outputs });
}

export function outputsNamedIn(template: string): string[] {
  return [...template.matchAll(PLACEHOLDER)].flatMap(([, name, dotted]) =>
    name === "outputs" && dotted ? [dotted.slice(1)] : [],
  );
}

function follow(value: unknown, path: string[]): unknown {
  return path.reduce((current, key) => {
    if (Array.isArray(current)) return /^\d+$/.test(key) ? current[Number(key)] : undefined;
    return isRecord(current) && Object.hasOwn(current, key) ? current[key] : undefined;
  }, value);
}

/** The array at a JSON Pointer in a model's answer, whether the JSON stands alone, in a fence or amid prose. */
export function arrayAt(answer: string, pointer: string): unknown[] | undefined {
  const path = keysOf(pointer);
  const whole = parseJson(answer);
  if (whole !== undefined) {
    const value = follow(whole, path);
    return Array.isArray(value) ? value : undefined;
  }
  // A model that corrects itself does so in its last fence.
  const lastFenceFirst = fencedBlocks(answer).reverse();
  // In prose, the JSON that was asked for is longer than a citation such as [1].
  const longestSpanFirst = bracketedSpans(answer).sort((a, b) => b.length - a.length);
  for (const candidate of [...lastFenceFirst, ...longestSpanFirst]) {
    const value = follow(parseJson(candidate), path);
    if (Array.isArray(value)) return value;
  }
  return undefined;
}

/** The keys of a JSON Pointer. A lone slash means the whole value, as the empty pointer does. */
function keysOf(pointer: string): string[] {
  if (pointer === "/") return [];
  const escaped = pointer.split("/").slice(1);
  return escaped.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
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
