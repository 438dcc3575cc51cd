import { Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { BUILT_IN_TOOLS, matchesTool } from "../../common/access.ts";
import { isRecord } from "../../common/schema.ts";
import { THINKING_LEVELS } from "../../common/vocabulary.ts";
import type { Draft } from "../draft.ts";
import { translateTool } from "../tool-names.ts";
import { readMaxTurns, readThinking } from "./own.ts";

interface Rule {
  action: string;
  resource?: string;
  effect: string;
}

const RuleList = Type.Array(
  Type.Object({ action: Type.String(), resource: Type.Optional(Type.String()), effect: Type.String() }),
);
const RuleMap = Type.Record(Type.String(), Type.Union([Type.String(), Type.Record(Type.String(), Type.String())]));
const EVERYTHING = /^(\*+|\*\*\/\*)$/;

export function readOpenCodeKeys(draft: Draft): void {
  const { values } = draft;
  readMaxTurns(draft, "steps");
  readMaxTurns(draft, "maxSteps");
  readThinking(draft, "reasoningEffort");
  const [, model, variant] = /^(.+\/.+)#(.+)$/.exec(String(draft.fields.model)) ?? [];
  if (model) draft.fields.model = model;
  draft.set("thinking", "model", THINKING_LEVELS.find((level) => level === variant) ?? null);
  const tools = values.get("tools");
  if (isRecord(tools)) {
    const rules = Object.entries(tools).map(([action, on]) => ({
      action,
      effect: draft.flag("tools", on) ? "allow" : "deny",
    }));
    // To OpenCode, a map that switches nothing off limits nothing. Elsewhere it can only be meant as a list.
    const onlyAllows = rules.every(({ effect }) => effect === "allow");
    if (onlyAllows && draft.file.dialect !== "opencode") draft.allowOnly("tools", Object.keys(tools));
    else applyRules(draft, "tools", rules);
    if (onlyAllows && draft.file.dialect === "opencode" && !values.has("permission") && !values.has("permissions"))
      draft.report(
        "warning",
        "tools",
        'This map limits nothing. To allow only these tools, add `"*": false` above them.',
      );
  }
  for (const key of ["permission", "permissions"]) {
    const written = values.get(key);
    if (typeof written === "object" && written !== null) applyRules(draft, key, rulesOf(draft, key, written));
  }
}

function rulesOf(draft: Draft, key: string, written: object): Rule[] {
  if (Value.Check(RuleList, written)) return written;
  if (!Value.Check(RuleMap, written)) return draft.fail(key, `\`${key}\` must map tools to allow, ask or deny.`);
  return Object.entries(written).flatMap(([action, rule]) =>
    typeof rule === "string"
      ? [{ action, effect: rule }]
      : Object.entries(rule).map(([resource, effect]) => ({ action, resource, effect })),
  );
}

/** The last rule that matches decides. A tool that is allowed only in part, or only after asking, is denied. */
function applyRules(draft: Draft, key: string, rules: Rule[]): void {
  const isWhole = (rule: Rule): boolean => EVERYTHING.test(rule.resource ?? "*");
  const named = rules.map((rule) => translateTool(rule.action)).filter((name) => name !== "*");
  const denied: string[] = [];
  const allowed: string[] = [];
  for (const tool of new Set([...BUILT_IN_TOOLS.filter((name) => name !== "powershell"), ...named])) {
    // OpenCode's `edit` covers every tool that changes a file.
    const covers = ({ action }: Rule): boolean =>
      matchesTool(translateTool(action), tool) || (action === "edit" && tool === "write");
    const matching = rules.filter(covers);
    const standing = matching.slice(Math.max(0, matching.findLastIndex(isWhole)));
    const switchedOff = key === "tools" && matching.some((rule) => rule.action !== "*" && rule.effect !== "allow");
    if (!switchedOff && standing.every((rule) => rule.effect === "allow")) {
      allowed.push(tool);
      continue;
    }
    denied.push(tool);
    const exact = switchedOff || standing.every((rule) => isWhole(rule) && rule.effect === "deny");
    if (!exact && BUILT_IN_TOOLS.includes(tool)) {
      draft.report(
        "warning",
        key,
        `The rules for \`${tool}\` cannot be enforced, so it is denied. Allow it whole to grant it.`,
      );
    }
  }
  const fallback = rules.findLast((rule) => rule.action === "*");
  if (fallback && fallback.effect !== "allow") draft.allowOnly(key, allowed);
  else draft.deny(key, denied);
  if (["edit", "write", "bash"].every((tool) => denied.includes(tool))) draft.limitPermission(key, "read-only");
}
