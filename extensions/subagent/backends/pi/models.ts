import { setTimeout as delay } from "node:timers/promises";
import { Type } from "@sinclair/typebox";
import { messageOf, Refusal } from "../../common/errors.ts";
import { checked } from "../../common/schema.ts";
import type { ChildSetup } from "../backend.ts";
import { notInstalled, slowStart } from "../failures.ts";
import { PI } from "./facts.ts";
import type { PiPool } from "./pool.ts";

const PiModel = Type.Object({
  provider: Type.String(),
  id: Type.String(),
  contextWindow: Type.Optional(Type.Number()),
});

export interface PiModel {
  provider: string;
  id: string;
  contextWindow?: number;
}

/** The pi models that the user can use, and the one in use. */
export interface PiModels {
  available: PiModel[];
  current?: PiModel;
  thinking?: string;
}

export function modelName({ provider, id }: PiModel): string {
  return `${provider}/${id}`;
}

/** For a host that is not pi. The child that answers stays as a spare, ready for the job that follows. */
export async function askPiForModels(pool: PiPool, setup: ChildSetup, startupSeconds: number): Promise<PiModels> {
  const lease = pool.take(setup);
  if (!lease) {
    const { cause, next } = notInstalled(PI, setup.settings.command);
    throw new Refusal("missing_program", `${cause} ${next}`);
  }
  const ask = async (): Promise<PiModels> => {
    await lease.ready;
    const { models } = checked(
      Type.Object({ models: Type.Array(PiModel) }),
      await lease.connection.request("get_available_models"),
      "pi's models",
    );
    const State = Type.Object({ model: Type.Optional(PiModel), thinkingLevel: Type.String() });
    const { model, thinkingLevel } = checked(State, await lease.connection.request("get_state"), "pi's state");
    return {
      available: models,
      current: models.find((known) => model && modelName(known) === modelName(model)),
      thinking: thinkingLevel,
    };
  };
  const answer = await Promise.race([
    ask().catch(messageOf),
    delay(startupSeconds * 1000, slowStart(PI, startupSeconds).cause, { ref: false }),
  ]);
  await pool.release(lease, typeof answer === "string" ? "used" : "untouched", setup.spareSeconds);
  if (typeof answer === "string") throw new Refusal("invalid", `${answer} Start pi by itself to see what is wrong.`);
  return answer;
}
