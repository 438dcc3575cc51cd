import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { PiPool } from "../../../backends/pi/pool.ts";
import type { Caller } from "../../../plans/caller.ts";
import { describeDiagnosis, diagnose } from "../../../service/doctor.ts";
import { say } from "./output.ts";

export async function showDoctor(ctx: ExtensionContext, caller: Caller, pool: PiPool): Promise<void> {
  const diagnosis = await diagnose(caller, pool);
  await say(ctx, describeDiagnosis(diagnosis, ctx.cwd));
}
