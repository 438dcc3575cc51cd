import { isRecord, parseJson } from "../common/schema.ts";

export interface TemplateValues {
  task?: string;
  previous: string;
  outputs: ReadonlyMap<string, string>;
  item?: { name: string; value: unknown };
}

const PLACEHOLDER = /\{([A-Za-z][\w-]*)((?:\.[\w-]+)*)\}/g;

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
    return whole === "{task}" ? (task ?? whole) : whole;
  });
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
  const path =
    pointer === "/"
      ? []
      : pointer
          .split("/")
          .slice(1)
          .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const whole = parseJson(answer);
  if (whole !== undefined) return [follow(whole, path)].find(Array.isArray);
  const fenced = answer.split(/^[ \t]*```.*$/m).filter((_, index) => index % 2 === 1);
  // A model that corrects itself does so last. In prose, the payload is longer than a citation such as [1].
  const candidates = [...fenced.reverse(), ...bracketed(answer).sort((a, b) => b.length - a.length)];
  return candidates
    .values()
    .map((candidate) => follow(parseJson(candidate), path))
    .find(Array.isArray);
}

/** The outermost balanced `[…]` and `{…}` spans. One still open at the end is cut-off JSON, whose parts are no answer. */
function bracketed(text: string): string[] {
  const spans: { start: number; end: number }[] = [];
  const open: number[] = [];
  const token = /[[\]{}"]/g;
  const string = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?/y;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    if (match[0] === '"') {
      string.lastIndex = match.index;
      if (open.length > 0 && string.test(text)) token.lastIndex = string.lastIndex;
    } else if (match[0] === "[" || match[0] === "{") {
      if (
        open.length > 0 ||
        /^(\{\s*["}]|\[\s*([-\d"[\]{]|true|false|null))/.test(text.slice(match.index, match.index + 100))
      )
        open.push(match.index);
    } else {
      const start = open.pop();
      if (start !== undefined && open.length === 0) spans.push({ start, end: match.index + 1 });
    }
  }
  return spans.map(({ start, end }) => text.slice(start, end));
}
