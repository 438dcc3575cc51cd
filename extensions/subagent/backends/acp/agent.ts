import type { BackendFacts } from "../backend.ts";

export interface AcpAgent extends BackendFacts {
  /** Follow the program. Where they cannot name a model, the session is asked to switch to it. */
  args?(model: string): string[];
  /** Otherwise the first of the usual read-only modes that the session offers. */
  readOnlyMode?: string;
  /** Called before a session opens. */
  authMethod?: string;
}
