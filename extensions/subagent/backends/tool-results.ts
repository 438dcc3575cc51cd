import { Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";

const TextPart = Type.Object({ text: Type.String() });
/** ACP wraps each part once more, and MCP wraps the list of parts. */
const Wrapper = Type.Object({ content: Type.Unknown() });
const Problem = Type.Object({ message: Type.String() });

/** The words in a tool's result or error, in any of the shapes that CLIs and ACP agents give them. */
export function resultText(result: unknown): string | undefined {
  if (typeof result === "string") return result;
  if (Value.Check(TextPart, result)) return result.text;
  if (Value.Check(Wrapper, result)) return resultText(result.content);
  if (Value.Check(Problem, result)) return result.message;
  if (!Array.isArray(result)) return undefined;
  const texts = result.flatMap((part) => resultText(part) ?? []);
  return texts.length > 0 ? texts.join("\n") : undefined;
}
