import type { Environment } from "./environment.ts";
import type { Scratch } from "./scratch.ts";

/** Everything that is needed to start a child. */
export interface Launch {
  command: string[];
  /** The working folder, as the child sees it. */
  cwd: string;
  /** Changes to the inherited environment. Only these cross a launcher. */
  env: Environment;
  scratch?: Scratch;
  launcher?: string[];
}
