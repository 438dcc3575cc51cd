import { hasCode, messageOf } from "../../common/errors.ts";
import { didYouMean } from "../../common/search.ts";
import { printable } from "../../common/text.ts";
import { packageVersion } from "../../common/version.ts";
import { check, create, list, show, trust } from "./agents.ts";
import { type Command, printJson, readArguments, UsageError, warn } from "./command.ts";
import { doctor, jobs } from "./inspect.ts";
import { run } from "./run.ts";
import { setup } from "./setup.ts";
import { syncCommand } from "./sync.ts";

const mcp: Command = {
  usage: "mcp",
  summary: "Serve the agents over MCP, on stdio",
  async run(args) {
    readArguments(args, {});
    await (await import("../mcp/server.ts")).serveMcp();
    return undefined;
  },
};

const COMMANDS = new Map(
  Object.entries({ run, list, show, new: create, check, sync: syncCommand, trust, jobs, doctor, setup, mcp }),
);

function help(): string {
  const lines = Array.from(COMMANDS, ([name, { summary }]) => `  ${name.padEnd(8)}${summary}`);
  return `Usage: deputy <command> [--json]\n\n${lines.join("\n")}\n\n\`deputy <command> --help\` gives a command's flags, and \`deputy --version\` the version.\nExit codes: 0 done, 1 failed, 2 bad usage; for run, also 124 timed out and 127 program missing.`;
}

export async function main(argv: string[]): Promise<number> {
  // A reader that has seen enough, such as `head`, closes the pipe.
  process.stdout.on("error", (error) => void (hasCode(error, "EPIPE") || warn(messageOf(error))));
  const [first = "--help", ...rest] = argv[0] === "--json" ? [...argv.slice(1), "--json"] : argv;
  const isHelp = (word: string | undefined): boolean => word === "--help" || word === "-h" || word === "help";
  const print = (text: string): number => {
    console.log(text);
    return 0;
  };
  if (isHelp(first)) return print(help());
  if (first === "--version" || first === "-v") return print(packageVersion());
  // Flags with no command are a run, as scripts written for the sub-agents-skills runner give them.
  const [command, args] = first.startsWith("-") ? [run, argv] : [COMMANDS.get(first), rest];
  try {
    if (!command) throw new UsageError(`There is no command "${first}".${didYouMean(first, [...COMMANDS.keys()])}`);
    if (args[0] === "-h" || args.some((word, index) => word === "--help" && args[index - 1] !== "--prompt"))
      return print(`${command.summary}.\n\nUsage: deputy ${command.usage}`);
    const output = await command.run(args);
    if (output && (command === run || args.includes("--json"))) printJson(output.json);
    else if (output) print(printable(output.text));
    return output?.exitCode ?? 0;
  } catch (error) {
    warn(`deputy: ${messageOf(error)}`);
    if (!(error instanceof UsageError)) return 1;
    warn(command ? `Usage: deputy ${command.usage}` : "`deputy --help` lists the commands.");
    return 2;
  }
}
