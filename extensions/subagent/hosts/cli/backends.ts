import { PiPool } from "../../backends/pi/pool.ts";
import { Backends } from "../../backends/registry.ts";
import type { Settings } from "../../common/settings.ts";

/** For commands that look backends up and run nothing. */
export function knownBackends(settings: Settings): Backends {
  return new Backends(new PiPool(), settings);
}
