import { jsonTextsIn } from "../common/json-in-text.ts";
import { isRecord, parseJson } from "../common/schema.ts";

export interface TemplateValues {
  task?: string;
  previous: string;
  /** A typed answer and a command's result are here as JSON. */
  outputs: ReadonlyMap<string, string>;
  /**
   * Set only for a workflow with conditions and loops, where an output that is missing has not been made, and is empty.
   * Elsewhere the name of a missing output is no placeholder, and stays as it is written.
   */
  inputs?: Record<string, unknown>;
  item?: { name: string; value: unknown };
}

/** `{outputs.found.bugs}` has the name `outputs` and the keys `found` and `bugs`. */
export interface Placeholder {
  written: string;
  name: string;
  keys: string[];
}

/** A later phase cannot use an earlier step's answer, although that step succeeded. */
export class UnusableOutput extends Error {
  readonly output: string;

  constructor(output: string, message: string) {
    super(message);
    this.output = output;
  }
}

/** Matches `{name}` and `{name.key.key}`. */
const PLACEHOLDER = /\{[A-Za-z][\w-]*(?:\.[\w-]+)*\}/g;

function parsePlaceholder(written: string): Placeholder {
  const [name = "", ...keys] = written.slice(1, -1).split(".");
  return { written, name, keys };
}

/** Everything that has the form of a placeholder, whether or not it names a value. */
export function placeholdersIn(template: string): Placeholder[] {
  return (template.match(PLACEHOLDER) ?? []).map(parsePlaceholder);
}

/** Fills in one pass, so that nothing inside a value is ever read as a placeholder. Other braces stay. */
export function fillTemplate(template: string, values: TemplateValues): string {
  return template.replace(PLACEHOLDER, (written) => asText(lookUp(parsePlaceholder(written), values)));
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function lookUp({ written, name, keys }: Placeholder, values: TemplateValues): unknown {
  const { task, previous, outputs, inputs, item } = values;
  if (item && (name === item.name || name === "item")) return fieldOf(item.value, keys, "An item", written);
  const [first = "", ...fields] = keys;
  if (name === "inputs" && inputs && Object.hasOwn(inputs, first))
    return fieldOf(inputs[first], fields, `The input "${first}"`, written);
  if (name === "outputs" && first) {
    const output = outputs.get(first);
    if (output === undefined) return inputs ? "" : written;
    return fields.length === 0 ? output : fieldOfOutput(first, output, fields);
  }
  if (written === "{previous}") return previous;
  if (written === "{task}") return task ?? written;
  return written;
}

function fieldOf(whole: unknown, keys: string[], subject: string, written: string): unknown {
  const value = follow(whole, keys);
  if (value === undefined) throw new Error(`${subject} has no ${keys.join(".")}, which ${written} asks for`);
  return value;
}

function fieldOfOutput(name: string, output: string, keys: string[]): unknown {
  // A phase that was skipped has an empty output.
  if (output === "") return "";
  const value = valuesAt(output, keys).find((found) => found !== undefined);
  if (value !== undefined) return value;
  throw new UnusableOutput(
    name,
    `The output "${name}" has no ${keys.join(".")}. Give its step an outputSchema that requires that field.`,
  );
}

/** A step's task as lists show it, with words in place of the answers that it will be given. */
export function describeTemplate(
  template: string,
  task: string | undefined,
  inputs?: TemplateValues["inputs"],
): string {
  return template.replace(PLACEHOLDER, (written) => {
    const { name, keys } = parsePlaceholder(written);
    if (name === "outputs" && keys.length > 0) return `[the answer "${keys.join(".")}"]`;
    if (name === "inputs" && keys.length > 0) return asText(follow(inputs, keys) ?? written);
    return fillTemplate(written, { task, previous: "[the previous answer]", outputs: new Map() });
  });
}

function follow(value: unknown, path: string[]): unknown {
  return path.reduce((part, key) => {
    // The answers that a parallel phase or a fan-out collects are text, also when each of them is JSON.
    const current = typeof part === "string" ? parseJson(part) : part;
    if (Array.isArray(current)) return /^\d+$/.test(key) ? current[Number(key)] : undefined;
    return isRecord(current) && Object.hasOwn(current, key) ? current[key] : undefined;
  }, value);
}

/** What lies at `keys` in each piece of JSON that an answer holds, with the likeliest first. */
function valuesAt(answer: string, keys: string[]): unknown[] {
  return jsonTextsIn(answer).map((text) => follow(parseJson(text), keys));
}

/** The array at a JSON Pointer in a model's answer, whether the JSON stands alone, in a fence or amid prose. */
export function arrayAt(answer: string, pointer: string): unknown[] | undefined {
  const found = valuesAt(answer, keysOf(pointer));
  // What a command printed, and each answer that a parallel phase collected, is text that may hold the array.
  const inText = found.map((value) => (typeof value === "string" ? parseJson(value) : undefined));
  return [...found, ...inText].find((value) => Array.isArray(value));
}

/** The keys of a JSON Pointer. A lone slash means the whole value, as the empty pointer does. */
function keysOf(pointer: string): string[] {
  if (pointer === "/") return [];
  const escaped = pointer.split("/").slice(1);
  return escaped.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}
