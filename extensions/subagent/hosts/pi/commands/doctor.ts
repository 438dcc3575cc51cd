import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Caller } from "../../../plans/caller.ts";
import { describeDiagnosis, diagnose } from "../../../service/doctor.ts";
import type { Runtime } from "../../../service/runtime.ts";
import { say } from "./output.ts";

export async function showDoctor(ctx: ExtensionContext, caller: Caller, runtime: Runtime): Promise<void> {
  const diagnosis = await diagnose(caller, runtime);
  await say(ctx, describeDiagnosis(diagnosis, ctx.cwd));
}
