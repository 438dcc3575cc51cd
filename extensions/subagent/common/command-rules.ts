/*
 * A rule of `sandbox.allow` is a command in plain words, which may end in ` *`. Nothing here parses the shell's language:
 * a command that holds any character with a meaning to a shell matches no rule at all.
 */

/** The first word has no `=`, with which it would set a variable. */
const PLAIN_COMMAND = /^[\w@+:,./-]+( +[\w@%+:,./=^-]+)*$/;
const ANY_ARGUMENTS = / +\*$/;

function plainWords(command: string): string[] | undefined {
  const trimmed = command.replace(/^ +/, "").replace(/(?<![ \n])[ \n]+$/, "");
  return PLAIN_COMMAND.test(trimmed) ? trimmed.split(/ +/) : undefined;
}

function wordsOfRule(rule: string): string[] | undefined {
  return plainWords(rule.trim().replace(ANY_ARGUMENTS, ""));
}

export function isValidRule(rule: string): boolean {
  return wordsOfRule(rule) !== undefined;
}

/** The first rule that allows this command. */
export function matchingRule(rules: string[], command: string): string | undefined {
  const words = plainWords(command);
  if (!words) return undefined;
  return rules.find((rule) => {
    const required = wordsOfRule(rule);
    const hasRightLength = ANY_ARGUMENTS.test(rule.trim()) || required?.length === words.length;
    return hasRightLength && required?.every((word, index) => word === words[index]);
  });
}
