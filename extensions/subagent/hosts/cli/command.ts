import { parseArgs } from "node:util";
import { type Static, type TObject, type TProperties, Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { Refusal } from "../../common/errors.ts";
import { schemaProblems } from "../../common/schema.ts";
import { didYouMean } from "../../common/search.ts";
import { printable } from "../../common/text.ts";

export interface Output {
  text: string;
  json: unknown;
  exitCode?: number;
}

export interface Command {
  /** After `deputy`. */
  usage: string;
  summary: string;
  /** Prints by itself when it returns nothing. */
  run(args: string[]): Promise<Output | undefined>;
}

/** A command line that cannot be read, as opposed to one that fails. */
export class UsageError extends Refusal {
  constructor(message: string) {
    super("invalid", message);
  }
}

export const textFlag = Type.String({ minLength: 1 });
export const switchFlag = Type.Boolean();

type Flags<Properties extends TProperties> = Partial<Static<TObject<Properties>>>;

/** A flag's value may start with a dash, as a prompt can; Node's strict mode would refuse that. */
export function readArguments<Properties extends TProperties>(
  args: string[],
  flags: Properties,
  most = 0,
): { flags: Flags<Properties>; words: string[] } {
  const all = { ...flags, json: switchFlag };
  const options = Object.fromEntries(
    Object.entries(all).map(([name, schema]) => [
      name,
      { type: Type.IsBoolean(schema) ? ("boolean" as const) : ("string" as const), multiple: Type.IsArray(schema) },
    ]),
  );
  const { values, positionals } = parseArgs({ args, options, strict: false, allowPositionals: true });
  const unknown = Object.keys(values).find((name) => !Object.hasOwn(all, name));
  if (unknown)
    throw new UsageError(
      `There is no flag --${unknown}.${didYouMean(
        `--${unknown}`,
        Object.keys(all).map((name) => `--${name}`),
      )}`,
    );
  const bare = Object.keys(values).find((name) => values[name] === true && options[name]?.type === "string");
  if (bare) throw new UsageError(`--${bare} needs a value.`);
  if (positionals.length > most)
    throw new UsageError(`"${positionals[most]}" was not expected. Put a value with spaces in quotes.`);
  const schema = Type.Partial(Type.Object(all as TProperties));
  if (!Value.Check(schema, { ...values }))
    throw new UsageError(
      `${schemaProblems(schema, { ...values })
        .map((problem) => `--${problem}`)
        .join("; ")}.`,
    );
  return { flags: values as Flags<Properties>, words: positionals };
}

export function printJson(value: unknown): void {
  // JSON escapes the C0 controls but not the C1 ones, which some terminals act on.
  console.log(
    JSON.stringify(value, null, 2).replace(
      /[\u007f-\u009f]/g,
      (control) => `\\u00${control.charCodeAt(0).toString(16)}`,
    ),
  );
}

export function warn(text: string): void {
  console.error(printable(text));
}
