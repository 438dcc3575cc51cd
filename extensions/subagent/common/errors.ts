export type RefusalCode = "invalid" | "not_found" | "consent" | "limit" | "missing_program";

/** Input that cannot be acted on. The message names the cause and the next step; the code is for programs. */
export class Refusal extends Error {
  readonly code: RefusalCode;

  constructor(code: RefusalCode, message: string) {
    super(message);
    this.name = "Refusal";
    this.code = code;
  }
}

/** Goes by name: after an update and `/reload`, two copies of this module are alive and `instanceof` would tell them apart. */
export function isRefusal(error: unknown): error is Refusal {
  return error instanceof Error && error.name === "Refusal";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}
