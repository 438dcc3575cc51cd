import { Readable, Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { type ClientContext, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import { type Static, type TNull, type TOptional, type TSchema, type TUnion, Type } from "@sinclair/typebox";
import { messageOf } from "../../common/errors.ts";
import { LIMITS } from "../../common/limits.ts";
import { checked } from "../../common/schema.ts";
import type { Ending, RunChannel, RunRequest } from "../backend.ts";
import { ChildRun, promptWithInstructions } from "../child-run.ts";
import {
  CUT_OFF,
  EMPTY_ANSWER,
  endedEarly,
  notInstalled,
  outOfTurns,
  reported,
  signedOut,
  slowStart,
  unfinished,
} from "../failures.ts";
import { maybeNumber, when } from "../patterns.ts";
import { findProgram } from "../programs.ts";
import type { AcpAgent } from "./agents.ts";
import { AcpClient } from "./client.ts";

const READ_ONLY_MODES = ["ask", "read-only", "plan"];
const AUTH_REQUIRED = -32000;

function maybe<Schema extends TSchema>(schema: Schema): TOptional<TUnion<[Schema, TNull]>> {
  return Type.Optional(Type.Union([schema, Type.Null()]));
}

const SessionControls = Type.Object({
  sessionId: maybe(Type.String()),
  modes: maybe(Type.Object({ availableModes: Type.Array(Type.Object({ id: Type.String() })) })),
  models: maybe(Type.Object({ currentModelId: Type.String() })),
  configOptions: maybe(
    Type.Array(
      Type.Object({
        id: Type.String(),
        currentValue: Type.Unknown(),
        options: maybe(Type.Array(Type.Object({ value: maybe(Type.String()) }))),
      }),
    ),
  ),
});
type Session = Static<typeof SessionControls> & { sessionId: string };

export async function runOnAcp(agent: AcpAgent, request: RunRequest, channel: RunChannel): Promise<Ending> {
  const program = findProgram(agent, request.settings);
  if (!program) return notInstalled(agent, request.settings.command);
  const run = new ChildRun(request);
  const client = new AcpClient(channel, request.access.permission === "read-only");
  let isSigningIn = false;

  async function converse(peer: ClientContext): Promise<Ending> {
    const handshakeDone = run.expectHandshake(() => {
      const slow = slowStart(agent, request.startupSeconds);
      return isSigningIn ? signedOut(agent, `${slow.cause} It does that when it is signed out.`) : slow;
    });
    const { authMethods, agentCapabilities } = await peer.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: {},
    });
    isSigningIn = authMethods?.some(({ id }) => id === agent.authMethod) ?? false;
    if (isSigningIn && agent.authMethod) await peer.request("authenticate", { methodId: agent.authMethod });
    isSigningIn = false;
    const place = { cwd: run.cwd, mcpServers: [] };
    const opened = request.resume
      ? await peer.request("session/load", { ...place, sessionId: request.resume.id })
      : await peer.request("session/new", place);
    const controls = checked(SessionControls, opened ?? {}, `${agent.name}'s session`);
    const session = { ...controls, sessionId: controls.sessionId ?? request.resume?.id ?? "" };
    const { sessionId } = session;
    if (agentCapabilities?.loadSession) channel.emit({ type: "conversation", conversation: { id: sessionId } });
    await selectModel(peer, agent, session, request, channel);
    if (request.access.permission === "read-only") await enterReadOnlyMode(peer, agent, session, request, channel);
    handshakeDone();
    client.isLive = true;
    const reply = peer.request("session/prompt", {
      sessionId,
      prompt: [{ type: "text", text: promptWithInstructions(request) }],
    });
    run.cancel = () => peer.notify("session/cancel", { sessionId }).then(() => reply);
    countUsage(await reply, channel);
    const { stopReason } = await reply;
    if (stopReason === "end_turn")
      return client.answer.trim() ? { outcome: "success", text: client.answer } : EMPTY_ANSWER;
    if (stopReason === "max_turn_requests") return outOfTurns(undefined);
    return stopReason === "max_tokens" ? CUT_OFF : unfinished(`${agent.name} ended its turn early (${stopReason}).`);
  }

  return run.supervise(agent, channel, async () => {
    const child = run.start([...program, ...(agent.args?.(request.model ?? agent.defaultModel ?? "") ?? [])], {});
    const stream = ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout), {
      maxMessageBytes: LIMITS.protocolLineLength,
    });
    const died = child.exited.then((exit) => endedEarly(agent, exit));
    void died.then(run.finish);
    try {
      await client.app.connectWith(stream, async (peer) => run.finish(await converse(peer)));
    } catch (error) {
      if (!(error instanceof RequestError)) {
        // A closed connection says nothing; the exit that follows it says why.
        return run.finish(await Promise.race([died, delay(1000, reported(agent, messageOf(error)))]));
      }
      const cause = `${error.message}${error.data ? ` ${JSON.stringify(error.data)}` : ""}`;
      const failure = reported(agent, cause, error.code);
      run.finish(error.code === AUTH_REQUIRED && failure.outcome === "error" ? signedOut(agent, cause) : failure);
    }
  });
}

async function selectModel(
  peer: ClientContext,
  agent: AcpAgent,
  { sessionId, configOptions, models }: Session,
  { model }: RunRequest,
  channel: RunChannel,
): Promise<void> {
  if (agent.args) return;
  const option = configOptions?.find(({ id }) => id === "model");
  if (model && option)
    await peer.request("session/set_config_option", { sessionId, configId: option.id, value: model });
  else if (model && models) await peer.request("session/set_model", { sessionId, modelId: model });
  else if (model)
    throw new RequestError(
      0,
      `${agent.name} offers no choice of model. Ask for "${agent.name}" alone, and name the model in its command.`,
    );
  const current = model ?? option?.currentValue ?? models?.currentModelId;
  if (typeof current === "string") channel.emit({ type: "model", model: current });
}

/** Refusing requests is not enough, because some agents write without asking. */
async function enterReadOnlyMode(
  peer: ClientContext,
  agent: AcpAgent,
  session: Session,
  { settings }: RunRequest,
  channel: RunChannel,
): Promise<void> {
  const { sessionId, modes, configOptions } = session;
  const asModes = modes?.availableModes.map(({ id }) => id) ?? [];
  const asOptions = configOptions?.find(({ id }) => id === "mode")?.options?.map(({ value }) => value) ?? [];
  const mode = (agent.readOnlyMode ? [agent.readOnlyMode] : READ_ONLY_MODES).find((name) =>
    [...asModes, ...asOptions].includes(name),
  );
  if (mode && asModes.includes(mode)) await peer.request("session/set_mode", { sessionId, modeId: mode });
  else if (mode) await peer.request("session/set_config_option", { sessionId, configId: "mode", value: mode });
  else if (settings.acceptUnenforcedReadOnly)
    channel.emit({
      type: "note",
      text: `${agent.name} has no read-only mode; only what it asks permission for is refused.`,
    });
  else {
    const fix = `Set its readOnlyMode, or backends.${agent.name}.acceptUnenforcedReadOnly, in deputy.json.`;
    throw new RequestError(
      0,
      `${agent.name} offers no read-only mode${agent.readOnlyMode ? ` called "${agent.readOnlyMode}"` : ""}. ${fix}`,
    );
  }
}

function countUsage(reply: unknown, { emit }: RunChannel): void {
  when({ usage: { inputTokens: maybeNumber, outputTokens: maybeNumber, cachedReadTokens: maybeNumber } }, ({ usage }) =>
    emit({
      type: "usage",
      usage: { input: usage.inputTokens, output: usage.outputTokens, cacheRead: usage.cachedReadTokens },
    }),
  )(reply);
}
