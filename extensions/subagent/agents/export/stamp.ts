import { digestOf } from "../../common/files.ts";

const STAMP = /^# Written by deputy sync\. Edit its source in agents-src instead\. \((\w+)\)\n/m;

/** Adds a comment with a checksum, by which a later sync knows the file as its own and as unedited. */
export function stamped(text: string): string {
  const stamp = `# Written by deputy sync. Edit its source in agents-src instead. (${digestOf(text).slice(0, 12)})\n`;
  return text.startsWith("---\n") ? `---\n${stamp}${text.slice(4)}` : stamp + text;
}

export function hasStamp(text: string): boolean {
  return STAMP.test(text.slice(0, 200));
}

export function isUnedited(text: string): boolean {
  return hasStamp(text) && stamped(text.replace(STAMP, "")) === text;
}

/** The name under which other tools accept it. */
export function exportName(name: string): string {
  return (
    name
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, "-")
      .replace(/^-|-$/g, "") || "agent"
  );
}
