/*
 * All that start-up leaves out. Each part runs its modules when it is first asked for, so that reading the user's agent
 * files or starting a child early does not pay for the rest.
 */

export const agentReader = (): Promise<typeof import("../session/known-agents.ts")> =>
  import("../session/known-agents.ts");
export const earlyStart = (): Promise<typeof import("../session/early-start.ts")> =>
  import("../session/early-start.ts");
export const engine = (): Promise<unknown> => import("../../../service/runtime.ts");
export const features = (): Promise<typeof import("./features.ts")> => import("./features.ts");
