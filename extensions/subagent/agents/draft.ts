import { type Access, matchesTool, READING_TOOLS } from "../common/access.ts";
import { isRecord } from "../common/schema.ts";
import { PERMISSIONS, type Permission } from "../common/vocabulary.ts";
import { type Agent, type AgentFile, type FieldName, FileFault, type Problem } from "./agent.ts";
import type { Source } from "./frontmatter.ts";
import { intendedKey, isAccessKey } from "./keys.ts";
import { splitToolList, translateTool } from "./tool-names.ts";

/** An agent as the dialects build it up. Its access can only narrow, whatever the order of the keys. */
export class Draft {
  readonly file: AgentFile;
  readonly values = new Map<string, unknown>();
  readonly fields: Partial<Record<FieldName, unknown>> = {};
  readonly origins: Agent["origins"] = {};
  readonly problems: Problem[] = [];
  instructions: string;
  private readonly lines = new Map<string, number>();
  private permission: Permission | undefined;
  private tools: string[] | undefined;
  private readonly denied = new Set<string>();

  constructor(file: AgentFile, source: Source) {
    this.file = file;
    this.instructions = source.body;
    for (const slip of source.slips) this.problems.push({ ...slip, path: file.path, severity: "error" });
    for (const [written, value] of Object.entries(source.values)) {
      this.lines.set(written, source.lines.get(written) ?? 1);
      const { key, certain } = intendedKey(written) ?? { key: written, certain: true };
      const honoured = certain || isAccessKey(key);
      if (key !== written) {
        this.report(
          "error",
          written,
          `Unknown key \`${written}\`: did you mean \`${key}\`? It is ${honoured ? "read as that" : "ignored"} here.`,
        );
      }
      if (!honoured) continue;
      if (this.values.has(key)) this.fail(written, `\`${key}\` is given twice. Keep one.`);
      this.values.set(key, value);
      this.lines.set(key, this.lineOf(written));
    }
  }

  get access(): Access {
    // A list of reading tools is how Claude Code and Gemini CLI spell read-only.
    const onlyReads = this.tools?.every((name) => READING_TOOLS.includes(name)) && !this.fields.mcpServers;
    return {
      permission: onlyReads ? "read-only" : (this.permission ?? "safe-edit"),
      tools: this.tools,
      disallowedTools: [...this.denied],
    };
  }

  lineOf(key: string): number {
    return this.lines.get(key) ?? 1;
  }

  report(severity: Problem["severity"], key: string, message: string): void {
    this.problems.push({ path: this.file.path, line: this.lineOf(key), severity, message });
  }

  fail(key: string, message: string): never {
    throw new FileFault(this.lineOf(key), message);
  }

  /** The first value given for a field stands. Blanks count as absent. */
  set(field: FieldName, key: string, value: unknown = this.values.get(key)): void {
    if (value === undefined || value === null || value === "" || field in this.fields) return;
    this.fields[field] = value;
    this.noteOrigin(field, key);
  }

  /** Reads `true` and `false` in all their usual spellings. */
  flag(key: string, value: unknown = this.values.get(key)): boolean | undefined {
    if (value === undefined || value === null) return undefined;
    if (/^(true|yes|on|1)$/i.test(String(value).trim())) return true;
    if (/^(false|no|off|0)$/i.test(String(value).trim())) return false;
    return this.fail(key, `\`${key}\` must be true or false.`);
  }

  limitPermission(key: string, permission: Permission): void {
    const narrower = this.permission && PERMISSIONS.indexOf(this.permission) < PERMISSIONS.indexOf(permission);
    if (!narrower) this.permission = permission;
    this.noteOrigin("permission", key);
  }

  allowOnly(key: string, list: unknown): void {
    const names = this.toolNames(key, list).flatMap((name) => {
      if (/^(\*|all)$/i.test(name)) return ["*"];
      if (/^none$/i.test(name)) return [];
      const [, tool = name, scope] = /^(.+?)\s*\((.*?)\)?$/.exec(name) ?? [];
      if (scope === undefined || /^\*+$/.test(scope)) return [translateTool(tool)];
      this.report(
        "warning",
        key,
        `\`${name}\` cannot be enforced, so it grants nothing. Write \`${tool}\` to grant the whole tool.`,
      );
      return [];
    });
    const within = (some: string[], others: string[]): string[] =>
      some.filter((name) => others.some((other) => matchesTool(other, name)));
    const earlier = this.tools;
    if (!names.includes("*"))
      this.tools = [...new Set(earlier ? [...within(names, earlier), ...within(earlier, names)] : names)];
    this.noteOrigin("tools", key);
  }

  deny(key: string, list: unknown): void {
    for (const name of this.toolNames(key, list)) {
      const tool = name.replace(/\s*\(.*/, "");
      if (tool !== name)
        this.report("warning", key, `\`${name}\` cannot be enforced, so all of \`${tool}\` is denied.`);
      this.denied.add(translateTool(tool));
      if (translateTool(tool) === "bash") this.denied.add("powershell");
      this.noteOrigin("disallowedTools", key);
    }
  }

  private toolNames(key: string, list: unknown): string[] {
    if (list === null || list === undefined) return [];
    if (typeof list === "string") return splitToolList(list);
    if (Array.isArray(list) && !list.some(isRecord)) return list.flatMap((item) => splitToolList(String(item ?? "")));
    return this.fail(key, `\`${key}\` must be a list of tool names, such as \`read, grep\`.`);
  }

  private noteOrigin(field: string, key: string): void {
    const origins = this.origins[field] ?? [];
    if (!origins.some((origin) => origin.key === key))
      this.origins[field] = [...origins, { key, line: this.lineOf(key) }];
  }
}
