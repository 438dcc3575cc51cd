import type { PiParent } from "../backends/backend.ts";
import type { Backends } from "../backends/registry.ts";
import type { Settings } from "../common/settings.ts";
import type { PreparedStep } from "../plans/prepare.ts";

/** Starts children for the steps that come next. A child's worktree or account is not known until its job starts. */
export function startAhead(steps: PreparedStep[], backends: Backends, parent: PiParent, settings: Settings): void {
  const predictable = steps.filter(
    ({ spec }) =>
      backends.get(spec.backend).startAhead &&
      spec.isolation === "none" &&
      !settings.backends?.[spec.backend]?.accounts,
  );
  if (!predictable[0]) return;
  const { spec } = predictable[0];
  const backend = backends.get(spec.backend);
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
