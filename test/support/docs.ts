import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./world.ts";

/** The fenced examples of one language in a page. */
export function examples(page, language) {
  const text = readFileSync(join(ROOT, page), "utf8");
  return Array.from(text.matchAll(new RegExp(`^\`\`\`${language}\\n([\\s\\S]*?)^\`\`\`$`, "gm")), ([, code]) => code);
}
