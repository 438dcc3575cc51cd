import type * as Jsonc from "jsonc-parser";
import { type Document, isMap, isNode, isScalar, isSeq, parseDocument, visit } from "yaml";
import { FileFault } from "../agents/agent.ts";
import { messageOf } from "../common/errors.ts";
import { inWords, jsonc, lineAt, offsetOf } from "../common/json-file.ts";
import { LIMITS } from "../common/limits.ts";
import { oneLine } from "../common/text.ts";

/** The data in a workflow's file, before it is given any meaning. */
export interface Source {
  value: unknown;
  /** For a value that is missing, the line of the one that lacks it. */
  lineOf(keys: string[]): number;
}

type Refuse = (offset: number, message: string) => never;

const TOO_DEEP = `This is nested more than ${LIMITS.workflowDepth} deep, or holds itself. Flatten it.`;
/** The library searches the whole file for each alias. */
const MOST_ALIASES = 100;
/** What copying from a page or a chat leaves in a file, and a parser's own message would not name. */
const PASTED: [RegExp, string][] = [
  [/^\s*```/, "It is a Markdown fence."],
  [/\u00a0/, "It holds a no-break space."],
  [/[“”]/, "It holds curly quotes."],
];

/** Throws a `FileFault` for text that cannot be read, or that would be read as other than it looks. */
export function parseSource(written: string, format: "json" | "yaml"): Source {
  const text = written.replace(/\r\n?/g, "\n");
  const refuse: Refuse = (offset, message) => {
    const line = lineAt(text, offset);
    const [, hint] = PASTED.find(([pattern]) => pattern.test(text.split("\n")[line - 1] ?? "")) ?? [];
    throw new FileFault(line, hint ? `${message} ${hint}` : message);
  };
  try {
    const { value, offsetAt } = format === "json" ? parseJson(text, refuse) : parseYaml(text, refuse);
    checkSize(value);
    // What comes back from JSON is plain data, with no part shared between two places.
    return { value: JSON.parse(JSON.stringify(value ?? null)), lineOf: (keys) => lineAt(text, offsetAt(keys)) };
  } catch (error) {
    if (error instanceof FileFault) throw error;
    // The parsers throw only when they run out of stack, or meet aliases that multiply or merge what is no map.
    throw new FileFault(1, error instanceof RangeError ? TOO_DEEP : `Bad YAML: ${oneLine(messageOf(error))}.`);
  }
}

interface Parsed {
  value: unknown;
  offsetAt(keys: string[]): number;
}

function parseJson(text: string, refuse: Refuse): Parsed {
  const errors: Jsonc.ParseError[] = [];
  const tree = jsonc().parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (first)
    refuse(first.offset, `This is not JSON: ${inWords(jsonc().printParseErrorCode(first.error))}. Correct this line.`);
  function checkKeys({ type, children = [] }: Jsonc.Node): void {
    if (type === "object")
      refuseRepeatedKeys(
        children.map(({ children, offset }) => [children?.[0]?.value, offset]),
        refuse,
      );
    children.forEach(checkKeys);
  }
  if (tree) checkKeys(tree);
  return { value: tree && jsonc().getNodeValue(tree), offsetAt: (keys) => offsetOf(tree, keys) };
}

function parseYaml(text: string, refuse: Refuse): Parsed {
  // The library's own search for repeated keys takes time by the square of their number.
  const document = parseDocument(text, { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" });
  const [error] = [...document.errors, ...document.warnings];
  if (error?.code === "RESOURCE_EXHAUSTION") refuse(0, TOO_DEEP);
  if (error?.code === "MULTIPLE_DOCS")
    refuse(error.pos[0], "A second document starts here. Keep one workflow in a file.");
  if (error)
    refuse(error.pos[0], `Bad YAML: ${oneLine(error.message)}. Correct this line, or put its value in quotes.`);
  let aliases = 0;
  visit(document, {
    Alias(_, alias) {
      aliases++;
      if (aliases > MOST_ALIASES)
        refuse(startOf(alias), `This is past the limit of ${MOST_ALIASES} aliases. Use fewer.`);
      if (!alias.resolve(document))
        refuse(startOf(alias), "This alias has no anchor. Put a value that starts with `*` in quotes.");
    },
    Map(_, { items, flow, range }) {
      const keys = items.map(({ key }): [string, number] => [String(key), startOf(key)]);
      refuseRepeatedKeys(keys, refuse);
      if (flow && items.length === 1 && items[0]?.value === null)
        refuse(range?.[0] ?? 0, "YAML reads these braces as a map. Put the value in quotes.");
    },
    Scalar(_, { type, value, range }) {
      const end = range?.[1] ?? 0;
      // In `Fix issue #12`, YAML sees a comment.
      if (type === "PLAIN" && typeof value === "string" && /^ #[^\s#]/.test(text.slice(end, end + 3)))
        refuse(end, "A `#` ends this value. Put the value in quotes, or put a space after the `#` of a comment.");
    },
  });
  keepDefaultsAsWritten(document);
  return { value: document.toJS(), offsetAt: (keys) => yamlOffset(document, keys) };
}

/** An input's default goes into text, where the version `1.10` must not become `1.1`. */
function keepDefaultsAsWritten(document: Document): void {
  const inputs = document.get("inputs");
  for (const { value: input } of isMap(inputs) ? inputs.items : []) {
    const written = isMap(input) && input.get("default", true);
    if (isScalar(written) && typeof written.value === "number" && String(written.value) !== written.source)
      written.value = written.source;
  }
}

/** The later of two keys would silently take the place of the earlier. */
function refuseRepeatedKeys(keys: [string, number][], refuse: Refuse): void {
  const seen = new Set<string>();
  for (const [key, offset] of keys) {
    if (seen.has(key)) refuse(offset, `The key "${oneLine(key, 60)}" is here twice. Remove one, or start a new phase.`);
    seen.add(key);
  }
}

function startOf(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}

function yamlOffset(document: Document, keys: string[]): number {
  let node: unknown = document.contents;
  let offset = startOf(node);
  for (const key of keys) {
    const pair = isMap(node) ? node.items.find((item) => String(item.key) === key) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    if (!node && !pair) break;
    offset = startOf(pair?.key ?? node);
  }
  return offset;
}

/** With aliases, a short file can hold itself, or stand for far more than its length. */
function checkSize(whole: unknown): void {
  let size = 0;
  function measure(value: unknown, depth: number): void {
    size += typeof value === "string" ? value.length + 1 : 1;
    if (depth > LIMITS.workflowDepth) throw new FileFault(1, TOO_DEEP);
    if (size > LIMITS.agentFileBytes) throw new FileFault(1, "Its aliases make this larger than 1 MiB. Use fewer.");
    if (typeof value === "object" && value !== null) for (const part of Object.values(value)) measure(part, depth + 1);
  }
  measure(whole, 0);
}
