import { type ExtensionContext, ExtensionRunner } from "@earendil-works/pi-coding-agent";

/**
 * pi lets an extension raise `tool_call` only from inside a tool, and only by running the tool. Its runner can raise the
 * event alone. Each getter of a context first asks that runner whether it is still active, which gives the runner away.
 */
export function runnerBehind(ctx: ExtensionContext): ExtensionRunner {
  const prototype = ExtensionRunner.prototype as unknown as { assertActive(this: ExtensionRunner): void };
  const { assertActive } = prototype;
  let runner: ExtensionRunner | undefined;
  prototype.assertActive = function (): void {
    runner = this;
  };
  try {
    void ctx.cwd;
  } finally {
    prototype.assertActive = assertActive;
  }
  if (!runner) throw new Error("This version of pi does not let its extensions be consulted.");
  return runner;
}
