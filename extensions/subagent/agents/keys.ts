import { typosOf } from "../common/search.ts";
import { FIELD_SCHEMAS } from "./agent.ts";

export const OWN_KEYS = [...Object.keys(FIELD_SCHEMAS), "tools", "disallowedTools", "permission", "readonly", "effort"];

/** Keys that limit what an agent may do. A near miss of one is read as that key, so that a typo never widens access. */
const ACCESS_KEYS =
  "tools disallowedTools disallowed_tools allowed-tools excludeTools readonly permission permissions permissionMode sandbox sandbox_mode".split(
    " ",
  );

const FOREIGN_KEYS =
  `max_turns steps maxSteps timeout_mins is_background run_in_background inherit_context defaultContext
  display_name developer_instructions model_reasoning_effort reasoningEffort mcp_servers mode kind hooks enabled disable
  disabled x-openkosmos x-kosmos`.split(/\s+/);

/** Common keys with no effect here, listed so that none is mistaken for a typo or for running text. */
const HARMLESS_KEYS = `id color temperature top_p category type version author tags dependencies aliases output hidden
  argument-hint systemPromptMode prompt_mode defaultProgress defaultReads models modes names title emoji license metadata
  nickname_candidates initialPrompt`.split(/\s+/);

/** No tool reads these, but people write them. In lower case, with no separators. */
const DENY_SYNONYMS = /^(denied|deny|disabled|blocked|forbidden)tools$/;

const KNOWN_KEYS = [...new Set([...OWN_KEYS, ...ACCESS_KEYS, ...FOREIGN_KEYS, ...HARMLESS_KEYS])];
const MEANINGFUL_KEYS = KNOWN_KEYS.filter((key) => !HARMLESS_KEYS.includes(key));

export function isKnownKey(key: string): boolean {
  return KNOWN_KEYS.includes(key);
}

export function isAccessKey(key: string): boolean {
  return ACCESS_KEYS.includes(key) || key.startsWith("x-");
}

/** The key that `written` is, or misspells. `certain` when they differ only in case or separators. */
export function intendedKey(written: string): { key: string; certain: boolean } | undefined {
  if (isKnownKey(written)) return { key: written, certain: true };
  const bare = (key: string): string => key.toLowerCase().replace(/[-_\s]/g, "");
  const same = MEANINGFUL_KEYS.find((key) => bare(key) === bare(written));
  if (same) return { key: same, certain: true };
  const guess = DENY_SYNONYMS.test(bare(written)) ? "disallowedTools" : typosOf(written, MEANINGFUL_KEYS)[0];
  return guess ? { key: guess, certain: false } : undefined;
}
