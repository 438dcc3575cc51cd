import { hasCode, messageOf } from "../../common/errors.ts";
import { didYouMean } from "../../common/search.ts";
import { printable } from "../../common/text.ts";
import { packageVersion } from "../../common/version.ts";
import { check, create, list } from "./agents.ts";
import { type Command, type Output, printJson, readArguments, UsageError, warn } from "./command.ts";
import { follow } from "./follow.ts";
import { doctor, jobs } from "./inspect.ts";
import { apply, diff, discard } from "./landing.ts";
import { message } from "./message.ts";
import { run, runnerScript, start } from "./run.ts";
import { setup } from "./setup.ts";
import { show } from "./show.ts";
import { stop } from "./stop.ts";
import { syncCommand } from "./sync.ts";
import { trust } from "./trust.ts";
import { usage } from "./usage.ts";
import { wait } from "./wait.ts";
import { workflow } from "./workflow.ts";

const mcp: Command = {
  usage: "mcp",
  summary: "Serve the agents over MCP, on stdio",
  async run(args) {
    readArguments(args, {});
    await (await import("../mcp/server.ts")).serveMcp();
    return 0;
  },
};

const COMMANDS = new Map(
  Object.entries({
    run,
    start,
    workflow,
    list,
    show,
    new: create,
    check,
    sync: syncCommand,
    trust,
    jobs,
    usage,
    wait,
    follow,
    message,
    stop,
    diff,
    apply,
    discard,
    doctor,
    setup,
    mcp,
  }),
);

const EXIT_BAD_USAGE = 2;

function help(): string {
  const commands = Array.from(COMMANDS, ([name, { summary }]) => `  ${name.padEnd(10)}${summary}`);
  return [
    "Usage: deputy <command> [--json]",
    "",
    ...commands,
    "",
    "`deputy <command> --help` gives a command's flags, and `deputy --version` the version.",
    "Exit codes: 0 done, 1 failed, 2 bad usage. For run, wait and follow, also 124 timed out and 127 program missing.",
    "For wait, 3 means that a job asks a question; for apply, a conflict.",
  ].join("\n");
}

/** Returns the exit code. */
export async function main(argv: string[]): Promise<number> {
  process.stdout.on("error", (error) => {
    // A reader that has seen enough, such as `head`, closes the pipe.
    if (!hasCode(error, "EPIPE")) warn(messageOf(error));
  });
  // `--json` may also come before the command.
  const [first = "--help", ...rest] = argv[0] === "--json" ? [...argv.slice(1), "--json"] : argv;
  if (["--help", "-h", "help"].includes(first)) return say(help());
  if (["--version", "-v"].includes(first)) return say(packageVersion());
  if (first.startsWith("-")) return runCommand(runnerScript, argv);
  const command = COMMANDS.get(first);
  if (command) return runCommand(command, rest);
  warn(`deputy: There is no command "${first}".${didYouMean(first, [...COMMANDS.keys()])}`);
  warn("`deputy --help` lists the commands.");
  return EXIT_BAD_USAGE;
}

async function runCommand(command: Command, args: string[]): Promise<number> {
  // After `--`, every word is text.
  const flagWords = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  if (asksForHelp(flagWords)) return say(`${command.summary}.\n\nUsage: deputy ${command.usage}`);
  try {
    const output = await command.run(args);
    if (typeof output === "number") return output;
    print(output, flagWords);
    return output.exitCode ?? 0;
  } catch (error) {
    warn(`deputy: ${messageOf(error)}`);
    if (!(error instanceof UsageError)) return 1;
    warn(`Usage: deputy ${command.usage}`);
    return EXIT_BAD_USAGE;
  }
}

/** After `--prompt`, the word `--help` is the task. */
function asksForHelp(args: string[]): boolean {
  return args[0] === "-h" || args.some((word, index) => word === "--help" && args[index - 1] !== "--prompt");
}

function print({ text, json, format }: Output, args: string[]): void {
  if (format || args.includes("--json")) printJson(json, format);
  else say(printable(text));
}

/** Prints the text, and returns the exit code for success. */
function say(text: string): number {
  console.log(text);
  return 0;
}
