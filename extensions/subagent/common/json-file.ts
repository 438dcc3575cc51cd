import { createRequire } from "node:module";
import type { Static, TSchema } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import type * as Jsonc from "jsonc-parser";
import { Refusal } from "./errors.ts";
import { schemaFaults } from "./schema.ts";

/** Settings are read synchronously, and most people have none, so the parser is required at its first use. */
export function jsonc(): typeof Jsonc {
  return createRequire(import.meta.url)("jsonc-parser");
}

/** Parses JSON that a person wrote, which may be empty or hold comments and trailing commas. A refusal names the line. */
export function parseJsonFile<Schema extends TSchema>(schema: Schema, path: string, text: string): Static<Schema> {
  const tree = parseTree(path, text);
  const value: unknown = tree ? jsonc().getNodeValue(tree) : {};
  if (Value.Check(schema, value)) return value;
  const problems = schemaFaults(schema, value).map(
    ({ keys, text: problem }) => `${problem} (line ${lineAt(text, offsetOf(tree, keys))})`,
  );
  throw new Refusal("invalid", `${path}: ${problems.join("; ")}. Correct it and try again.`);
}

/** Sets one value, and keeps the file's comments. */
export function withJsonValue(text: string, keys: string[], value: unknown): string {
  const { applyEdits, modify } = jsonc();
  return applyEdits(text, modify(text, keys, value, { formattingOptions: { insertSpaces: true, tabSize: 2 } }));
}

/** Undefined for a file that holds no value. */
function parseTree(path: string, text: string): Jsonc.Node | undefined {
  const errors: Jsonc.ParseError[] = [];
  let tree: Jsonc.Node | undefined;
  try {
    tree = jsonc().parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  } catch {
    // The parser reports mistakes in `errors`, and throws only when it runs out of stack.
    throw new Refusal("invalid", `${path} is nested too deeply to read. Correct it and try again.`);
  }
  const [first] = errors;
  if (!first) return tree;
  const mistake = inWords(jsonc().printParseErrorCode(first.error));
  const line = lineAt(text, first.offset);
  throw new Refusal(
    "invalid",
    `${path}:${line}: This is not JSON: ${mistake} on line ${line}. Correct it and try again.`,
  );
}

/** Turns `CommaExpected` into `comma expected`. */
export function inWords(code: string): string {
  return code.replace(/\B[A-Z]/g, " $&").toLowerCase();
}

/** Where the value at `keys` starts. For a value that is missing, where the object that lacks it starts. */
export function offsetOf(tree: Jsonc.Node | undefined, keys: string[]): number {
  let node = tree;
  for (const key of keys) {
    const child = node && jsonc().findNodeAtLocation(node, [node.type === "array" ? Number(key) : key]);
    if (!child) break;
    node = child;
  }
  return node?.offset ?? 0;
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split(/\r\n?|\n/).length;
}
