import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { PiPool } from "../../../backends/pi/pool.ts";
import type { Runtime } from "../../../service/runtime.ts";
import type { Workflows } from "../../../service/workflows.ts";
import type { Session } from "../session/session.ts";

/** A session that holds an entry of this type has started jobs, and may be owed their results. */
export const HAS_JOBS = "deputy-jobs";
/** The type of the messages that carry results. */
export const RESULT_MESSAGE = "deputy-result";

/** What outlives `/new`, `/fork` and `/reload`. It never holds a `pi` or `ctx` past the end of its session. */
export interface ProcessState {
  pool?: PiPool;
  runtime?: Runtime;
  workflows?: Workflows;
  sessions: Map<string, Session>;
}

/** On `globalThis`, because `/reload` discards module state. */
const holder = globalThis as Record<symbol, ProcessState | undefined>;
const KEY = Symbol.for("pi-deputy.process.1");
holder[KEY] ??= { sessions: new Map() };
export const processState: ProcessState = holder[KEY];

type Features = typeof import("./features.ts");
type Views = typeof import("../views/results.ts");

let lastImport: Promise<unknown> = Promise.resolve();

/** pi's loader hands out half-built modules to imports that overlap, so each waits for the one before. */
function onFirstUse<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  return () => {
    if (!loading) lastImport = loading = lastImport.then(load, load);
    return loading;
  };
}

const earlyStart = onFirstUse(() => import("../session/early-start.ts"));
const features = onFirstUse(() => import("./features.ts"));
const bridge = onFirstUse(() => import("../bridge/requests.ts"));
let loadedViews: Views | undefined;

/** A renderer cannot wait, so this uses the `require` that pi's loader gives to every module. */
export function views(): Views {
  loadedViews ??= require("../views/results.ts") as Views;
  return loadedViews;
}

/** Keeps everything but registrations out of start-up: the rest loads when it is first needed. */
export class Loader {
  /** Set while the session lasts, for callbacks that pi gives no context. */
  context: ExtensionContext | undefined;
  /** The least that is needed to start a child. */
  readonly earlyStart = earlyStart;
  /** Enough to answer a ping. */
  readonly bridge = bridge;
  private readonly pi: ExtensionAPI;
  private session: Session | undefined;

  constructor(pi: ExtensionAPI) {
    this.pi = pi;
    pi.on("session_start", async (_event, ctx) => {
      this.context = ctx;
      const hasJobs = ctx.sessionManager
        .getEntries()
        .some((entry) => entry.type === "custom" && entry.customType === HAS_JOBS);
      if (!hasJobs && !processState.runtime) return;
      const { session } = await this.load();
      if (hasJobs) session.catchUp();
    });
    pi.on("session_shutdown", async ({ reason }) => {
      this.context = undefined;
      this.session?.detach();
      if (reason === "quit" && processState.sessions.size === 0)
        await processState.runtime?.close("pi quit while the job was running.");
      if (reason === "quit" || reason === "reload") await processState.pool?.close();
    });
  }

  async load(): Promise<Features & { session: Session }> {
    const loaded = await features();
    if (!this.context) throw new Error("No pi session is open. Try again once one has started.");
    this.session ??= new loaded.Session(this.pi, this.context);
    return { ...loaded, session: this.session };
  }
}
