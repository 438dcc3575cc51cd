import type { Draft } from "../draft.ts";

export function readCursorKeys(draft: Draft): void {
  draft.set("background", "is_background", draft.flag("is_background"));
}
