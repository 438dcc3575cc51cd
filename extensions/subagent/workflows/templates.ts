import { jsonTextsIn } from "../common/json-in-text.ts";
import { isRecord, parseJson } from "../common/schema.ts";

export interface TemplateValues {
  task?: string;
  previous: string;
  outputs: ReadonlyMap<string, string>;
  item?: { name: string; value: unknown };
}

/** Matches `{name}` and `{name.key.key}`. It captures the name, and then the keys with their dots. */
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
  for (const candidate of jsonTextsIn(answer)) {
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
