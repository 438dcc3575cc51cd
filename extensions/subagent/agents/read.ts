import { basename, dirname, extname, relative, sep } from "node:path";
import { Value } from "@sinclair/typebox/value";
import { BUILT_IN_TOOLS } from "../common/access.ts";
import { messageOf } from "../common/errors.ts";
import { digestOf, readText } from "../common/files.ts";
import { schemaProblems } from "../common/schema.ts";
import { typosOf } from "../common/search.ts";
import { oneLine } from "../common/text.ts";
import { type AgentFile, FIELD_SCHEMAS, type FieldName, Fields, FileFault, type Reading } from "./agent.ts";
import { readClaudeKeys } from "./dialects/claude.ts";
import { parseToml, readCodexKeys } from "./dialects/codex.ts";
import { readCursorKeys } from "./dialects/cursor.ts";
import { readGeminiKeys } from "./dialects/gemini.ts";
import { readKosmosKeys } from "./dialects/kosmos.ts";
import { readOpenCodeKeys } from "./dialects/opencode.ts";
import { readOwnKeys } from "./dialects/own.ts";
import { readPiExtensionKeys } from "./dialects/pi-extensions.ts";
import { Draft } from "./draft.ts";
import { hasStamp } from "./export/stamp.ts";
import { parseMarkdown, type Source } from "./frontmatter.ts";
import { OWN_KEYS } from "./keys.ts";

/** People copy files between tools, so every dialect's keys are read in every folder. */
const KEY_READERS = [
  readOwnKeys,
  readClaudeKeys,
  readCursorKeys,
  readCodexKeys,
  readGeminiKeys,
  readOpenCodeKeys,
  readKosmosKeys,
  readPiExtensionKeys,
];

/** A bad value in one of these is dropped with an error. In any other field it stops the file from loading. */
const DISPENSABLE_FIELDS: FieldName[] = ["family", "thinking", "displayName", "sessionStrategy", "context"];

const NOT_AN_AGENT: Reading = { problems: [] };

/** Never throws: what is wrong with the file comes back as problems. */
export function readAgentFile(file: AgentFile): Reading {
  try {
    return readAgentText(file, readText(file.path));
  } catch (error) {
    return broken(file, "", error);
  }
}

export function readAgentText(file: AgentFile, raw: string): Reading {
  const text = raw.replace(/\r\n?/g, "\n");
  if (file.dialect === "prompts" && !(/^\s*name\s*:/im.test(text) && /^\s*description\s*:/im.test(text)))
    return asTemplate(file, text);
  try {
    const source = file.dialect === "codex" ? parseToml(text) : parseMarkdown(text);
    if (source) return readSource(file, source, text);
    if (file.dialect === "prompts" || file.dialect === "kosmos") return NOT_AN_AGENT;
    if (file.dialect === "plain")
      return readSource(file, { values: {}, lines: new Map(), body: text, slips: [] }, text);
    throw new FileFault(
      1,
      "There is no frontmatter. Start the file with `---`, a `name` and a `description`, and `---`.",
    );
  } catch (error) {
    return broken(file, text, error);
  }
}

/** One with a name and an agent's keys was probably not meant to be a template. */
function asTemplate({ path }: AgentFile, text: string): Reading {
  const head = /^\s*---[ \t]*\n(.*?)\n---/s.exec(text)?.[1] ?? "";
  if (!/^name:/m.test(head) || !/^(tools|permission|run-agent|family|des\w+):/m.test(head)) return NOT_AN_AGENT;
  const message =
    "With no `description`, this is a prompt template and not an agent. Add one, or correct its spelling.";
  return { problems: [{ path, line: 1, severity: "error", message }] };
}

function broken(file: AgentFile, text: string, error: unknown): Reading {
  const line = error instanceof FileFault ? error.line : 1;
  const name = /^name\s*[:=]\s*["']?([^"'\n]+)/m.exec(text)?.[1]?.trim() ?? nameFromPath(file);
  return { name, problems: [{ path: file.path, line, severity: "fatal", message: messageOf(error) }] };
}

function readSource(file: AgentFile, source: Source, text: string): Reading {
  const draft = new Draft(file, source);
  const { values } = draft;
  if (file.dialect === "prompts" && !(values.get("name") && values.get("description"))) return NOT_AN_AGENT;
  if (
    values.get("mode") === "primary" ||
    draft.flag("disable") ||
    draft.flag("disabled") ||
    draft.flag("enabled") === false
  )
    return NOT_AN_AGENT;
  for (const readKeys of KEY_READERS) readKeys(draft);
  const fields = checkedFields(draft);
  const instructions = draft.instructions.trim();
  const name = (file.dialect === "plain" ? undefined : fields.name) ?? nameFromPath(file);
  if (name.length > 100 || !/^[\p{L}\p{N}_][^\p{C}"]*$/u.test(name)) {
    draft.fail(
      "name",
      "A name starts with a letter or digit, and is one line of at most 100 characters with no double quote. Rename it.",
    );
  }
  if (!instructions && !fields.description)
    draft.fail("description", "The agent has no prompt. Write one below the frontmatter.");
  reportOmissions(draft, source, fields);
  const { access, origins, problems } = draft;
  const description = fields.description ?? firstProse(instructions);
  return {
    agent: {
      ...fields,
      ...file,
      name,
      description,
      instructions,
      access,
      writtenEffort: draft.writtenEffort,
      digest: digestOf(text),
      isExport: hasStamp(text),
      origins,
      problems,
    },
    problems,
  };
}

function checkedFields(draft: Draft): Fields {
  const { fields } = draft;
  if (Value.Check(Fields, fields)) return fields;
  for (const field of Object.keys(fields) as FieldName[]) {
    const key = draft.origins[field]?.[0]?.key ?? field;
    const [problem] = schemaProblems(FIELD_SCHEMAS[field], fields[field], `\`${key}\``);
    if (!problem) continue;
    if (!DISPENSABLE_FIELDS.includes(field)) draft.fail(key, `${problem}.`);
    draft.report("error", key, `${problem}. It is ignored.`, field);
    delete fields[field];
    delete draft.origins[field];
  }
  return checkedFields(draft);
}

function reportOmissions(draft: Draft, source: Source, fields: Fields): void {
  const { dialect } = draft.file;
  if (!fields.name && !["plain", "cursor", "opencode"].includes(dialect)) {
    draft.report("error", "name", "`name` is missing, so other tools skip this file. Here it is named after the file.");
  }
  if (!fields.description && dialect !== "plain") {
    draft.report(
      "error",
      "description",
      "`description` is missing. Say when to use this agent; until then its first line stands in.",
    );
  }
  if (dialect === "source") {
    const unknown = Object.keys(source.values).filter((key) => !OWN_KEYS.includes(key));
    const unreported = unknown.filter(
      (key) => !draft.problems.some((problem) => problem.message.includes(`key \`${key}\``)),
    );
    for (const key of unreported)
      draft.report("error", key, `Unknown key \`${key}\`. A source takes only: ${OWN_KEYS.join(", ")}.`);
  }
  for (const [field, names = []] of Object.entries({
    tools: draft.access.tools,
    disallowedTools: draft.access.disallowedTools,
  })) {
    for (const name of names.filter((tool) => !BUILT_IN_TOOLS.includes(tool))) {
      const [meant] = typosOf(name, [...BUILT_IN_TOOLS, "glob"]).filter(() => name !== "lsp");
      if (!meant) continue;
      const key = draft.origins[field]?.[0]?.key ?? field;
      draft.report(
        "error",
        key,
        `Unknown tool \`${name}\`: did you mean \`${meant}\`? ${field === "tools" ? "It grants nothing" : "Both are denied"}.`,
      );
      if (field === "disallowedTools") draft.deny(key, meant);
    }
  }
}

function nameFromPath({ path, folder, dialect }: AgentFile): string {
  if (dialect === "kosmos") return basename(dirname(path));
  const route = dialect === "opencode" ? relative(folder, path).replaceAll(sep, "/") : basename(path);
  return route.slice(0, route.length - extname(route).length);
}

function firstProse(instructions: string): string {
  const lines = instructions.split("\n").filter((line) => line.trim());
  return oneLine(lines.find((line) => !/^\s*(#|<!--|```|[-=*]{3})/.test(line)) ?? lines[0] ?? "", 300);
}
