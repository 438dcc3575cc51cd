import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { Environment } from "../process/environment.ts";

export interface Credential {
  name: string;
  value: string;
}

/** A shorter value could turn up in ordinary text by chance. */
const MIN_LENGTH = 12;
const ALWAYS_SECRET = /(API_?KEY|(ACCESS|SECRET|PRIVATE)_KEY|(AUTH|ACCESS|API|SESSION)_TOKEN|(^|_)(SECRET|PASSWORD))$/;
const MAYBE_SECRET = /_(KEY|TOKEN)$/;
const NEVER_SECRET = /(^|_)(SORT|CACHE|PARTITION|PRIMARY|FOREIGN|PUBLIC|IDEMPOTENCY|PAGE)_(KEY|TOKEN)$/;
const ENCODED_LINE = /^[\w+/=]{12,}$/gm;
const WORD = /^([A-Z]?[a-z]{0,14}|[A-Z]?[a-z]{2,14}([A-Z][a-z]{1,14}){1,3}|[A-Z]{0,14})\d{0,4}$/;

/** True for a value that a person made up as a name, such as `created_at_desc` or `orders.v2.created`. */
function readsAsWords(value: string): boolean {
  if (/^sk[-_]|secret/i.test(value)) return false;
  return value.split(/[-_ .:/]/).every((part) => part.length <= 20 && WORD.test(part));
}

function isCredential(name: string, value: string): boolean {
  if (value.length < MIN_LENGTH || NEVER_SECRET.test(name)) return false;
  const looksSecret = ALWAYS_SECRET.test(name) || (MAYBE_SECRET.test(name) && !readsAsWords(value));
  // A variable such as SSH_KEY may name the file that holds the key.
  return looksSecret && !(isAbsolute(value) && existsSync(value));
}

/** Longest first, so that a credential which contains another is blanked whole. */
export function credentialsIn(environments: (Environment | undefined)[]): Credential[] {
  return environments
    .flatMap((environment) => Object.entries(environment ?? {}))
    .map(([name, value = ""]) => ({ name, value }))
    .filter(({ name, value }) => isCredential(name, value))
    .sort((a, b) => b.value.length - a.value.length);
}

/** Providers echo keys in their errors, and children print them by accident. `onBlank` gets each variable's name. */
export function blankOut(text: string, credentials: Credential[], onBlank: (name: string) => void): string {
  let clean = text;
  for (const { name, value } of credentials) {
    // A diff or a numbered listing puts something before each line of a key that has several.
    const lines = value.includes("\n") ? (value.match(ENCODED_LINE) ?? []) : [];
    for (const secret of [value, ...lines]) {
      if (!clean.includes(secret)) continue;
      clean = clean.replaceAll(secret, "[redacted]");
      onBlank(name);
    }
  }
  return clean;
}
