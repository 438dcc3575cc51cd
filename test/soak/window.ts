import assert from "node:assert/strict";
import { call } from "../support/model.ts";
import { until } from "../support/world.ts";
import { Conversation } from "./conversation.ts";
import { agentOf, flagsOf, parametersOf } from "./requests.ts";

/** pi reads a whole conversation for each request, so one that never ended would make the soak quadratic. */
const BATCHES_PER_CONVERSATION = 12;

/** A pi window as a lane of the soak. It can be killed, and then reopened on its conversation. */
export class Window {
  #batches = 0;

  constructor(world, script) {
    this.world = world;
    this.script = script;
  }

  async open() {
    this.pi = this.world.pi();
    await this.#beginConversation();
  }

  async newConversation() {
    await this.pi.idle();
    await this.pi.send("new_session");
    await this.#beginConversation();
  }

  /** Returns the id of the conversation that the next batch belongs to. */
  async prepare() {
    if (++this.#batches % BATCHES_PER_CONVERSATION === 0) await this.newConversation();
    return this.conversation.catchUp().id;
  }

  async start(batch) {
    const { way } = batch;
    if (way === "detached") return this.#detach(batch);
    const background = way !== "foreground" && way !== "esc";
    const [{ details, text }] = await Promise.all([
      this.#tool("subagent", { ...parametersOf(batch), background }),
      way === "esc" && this.#pressEsc(batch),
    ]);
    assert.ok(details?.jobs?.length, `${batch.name} was refused: ${text}`);
    if (way === "wait") await this.#tool("subagent_job", { action: "wait" });
    if (way === "reload") await this.pi.send("prompt", { message: "/again" });
    if (way === "away") {
      await this.pi.send("new_session");
      await this.pi.send("switch_session", { sessionPath: this.conversation.file });
    }
  }

  async awaitResults(ids) {
    const missing = () => ids.filter((id) => !this.conversation.hasResultOf(id));
    await until(
      () => missing().length === 0,
      () => `the results of ${missing().join(", ")} in ${this.conversation.file}`,
    );
  }

  async act(action, id, message) {
    const { isError, text } = await this.#tool("subagent_job", { action, id, message });
    assert.ok(!isError, `${action} of ${id} failed: ${text}`);
  }

  async kill() {
    this.pi.process.kill("SIGKILL");
    await this.pi.process;
    this.#forgetEvents();
    return this.pi.process.pid;
  }

  async reopen() {
    this.pi = this.world.pi(["--session", this.conversation.file]);
    await this.pi.send("get_state");
  }

  async close() {
    await this.pi.idle();
    const { exitCode } = await this.pi.quit();
    this.#forgetEvents();
    assert.equal(exitCode, 0, this.pi.stderr);
  }

  /** pi saves a conversation only once it has a reply. */
  async #beginConversation() {
    await this.pi.prompt("Hello");
    this.conversation = new Conversation((await this.pi.send("get_state")).sessionFile);
  }

  async #pressEsc({ name, tasks }) {
    await until(() => this.script.requests.has(tasks.at(-1)), `${name} to reach the task that hangs`);
    await this.pi.send("abort");
  }

  async #detach(batch) {
    const flags = flagsOf(batch).map((flag) => (flag.includes(" ") ? `"${flag}"` : flag));
    const words =
      batch.kind === "workflow"
        ? ["/run-workflow", ...flags, "relay", batch.name]
        : ["/run-agent", "--detach", ...flags, agentOf(batch), batch.tasks[0].text];
    await this.pi.send("prompt", { message: words.join(" ") });
  }

  /** A notice may wake the model at any moment, so the prompt is one that can wait its turn. */
  async #tool(name, parameters) {
    const { pi, script } = this;
    const message = `Make call ${crypto.randomUUID()}`;
    const isDead = () => pi.process.nodeChildProcess.signalCode !== null;
    this.#forgetEvents();
    script.calls.set(message, call(name, parameters));
    try {
      await pi.send("prompt", { message, streamingBehavior: "followUp" });
      const latest = () => pi.events.findLast(({ type }) => /^(agent_settled|tool_execution_end)$/.test(type));
      const hasReply = () => pi.of("tool_execution_end").length > 0 && latest().type === "agent_settled";
      await until(() => isDead() || hasReply(), `the reply to ${name} ${JSON.stringify(parameters)}`);
      assert.ok(!isDead(), `pi died: ${pi.stderr}`);
      const [{ result, isError }] = pi.of("tool_execution_end");
      return { isError, details: result.details, text: result.content.map(({ text }) => text).join("") };
    } finally {
      script.calls.delete(message);
    }
  }

  #forgetEvents() {
    assert.deepEqual(this.pi.of("extension_error"), []);
    this.pi.events.length = 0;
  }
}
