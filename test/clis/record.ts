import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { failWith } from "../support/model.ts";
import { createWorld, ROOT } from "../support/world.ts";
import { CLIS, install } from "./support.ts";

/* Records what each real CLI prints, for `npm test` to replay. An argument narrows it to one CLI. */

const LONG = 200;

/** Tool lists and whole transcripts would swamp the events. */
function shortened(key, value) {
  if (Array.isArray(value) && !["content", "errors"].includes(key) && JSON.stringify(value).length > LONG) return [];
  return typeof value === "string" ? value.slice(0, LONG) : value;
}

for (const [name, { shell, backend = name }] of Object.entries(CLIS)) {
  if (name === "glm" || name === "kimi" || !name.includes(process.argv[2] ?? "")) continue;
  const scripts = {
    answer: [{ ...shell("echo hello"), content: "Let me look." }, "The answer."],
    "401": Array(20).fill(failWith(401, "Invalid API key", "authentication_error")),
  };
  for (const [kind, replies] of Object.entries(scripts)) {
    const world = await createWorld();
    try {
      const model = install(world, name);
      const copy = join(world.root, "stdout");
      const tee = world.program(
        "tee-cli",
        `#!/bin/bash\n${backend} "$@" | tee ${copy}\ncode=\${PIPESTATUS[0]}\necho '{"exit":'$code'}' >>${copy}\nexit $code\n`,
      );
      world.settings({ backends: { [backend]: { command: [tee] } } });
      world.model.on("record this", ...replies);
      const { stdout } = await world.deputy(["run", "--agent", "worker", "--model", model, "--prompt", "record this"]);
      const lines = readFileSync(copy, "utf8").replaceAll(world.root, "/world").trim().split("\n");
      writeFileSync(
        join(ROOT, "test/backends/cli/recorded", `${name.replace(" ", "-")}.${kind}.jsonl`),
        lines.map((line) => `${JSON.stringify(JSON.parse(line), shortened)}\n`).join(""),
      );
      console.log(name, kind, JSON.parse(stdout).outcome);
    } finally {
      await world.dispose();
    }
  }
}
