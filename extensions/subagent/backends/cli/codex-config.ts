export type ConfigValue = string | number | boolean | { [key: string]: ConfigValue };

/** A JSON string is also TOML, except that TOML allows neither half a surrogate pair nor a bare DEL character. */
export function asToml(value: ConfigValue): string {
  if (typeof value === "string") return JSON.stringify(value.toWellFormed()).replaceAll("\x7f", "\\u007f");
  if (typeof value !== "object") return String(value);
  const entries = Object.entries(value).map(([key, part]) => `${asToml(key)}=${asToml(part)}`);
  return `{${entries.join(",")}}`;
}

/** The arguments that set these keys of Codex's configuration for one run. Absent values are left out. */
export function config(values: Record<string, ConfigValue | undefined>): string[] {
  return Object.entries(values).flatMap(([key, value]) =>
    value === undefined ? [] : ["-c", `${key}=${asToml(value)}`],
  );
}
