import type { PiParent } from "../backends/backend.ts";
import type { Settings } from "../common/settings.ts";
import type { PreparedStep } from "../plans/prepare.ts";

/** Starts children for the steps that come next. A child's worktree or account is not known until its job starts. */
export function startAhead(steps: PreparedStep[], parent: PiParent, settings: Settings): void {
  const predictable = steps.filter(
    ({ backend, spec }) =>
      backend.startAhead && spec.isolation === "none" && !settings.backends?.[backend.name]?.accounts,
  );
  if (!predictable[0]) return;
  const { backend, spec } = predictable[0];
  const setup = {
    ...spec.brief,
    origin: spec.brief.cwd,
    parent,
    settings: settings.backends?.[backend.name] ?? {},
    spareSeconds: settings.spareSeconds,
  };
  try {
    backend.startAhead?.(setup, predictable.length, spec.brief.model);
  } catch {
    // Whatever fails here fails again in the job itself, where it is reported.
  }
}
