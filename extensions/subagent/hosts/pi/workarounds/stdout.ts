import { printable } from "../../../common/text.ts";

/** In print mode pi replaces `process.stdout.write` with a function that writes to stderr. The prototype has the real one. */
export function printToStdout(text: string): Promise<void> {
  const { write } = Object.getPrototypeOf(process.stdout) as NodeJS.WriteStream;
  const line = `${process.stdout.isTTY ? printable(text) : text}\n`;
  return new Promise((resolve) => write.call(process.stdout, line, "utf8", () => resolve()));
}
