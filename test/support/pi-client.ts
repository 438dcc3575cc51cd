import { call } from "./model.ts";
import { until } from "./until.ts";

/** Drives a real pi in RPC mode, as an editor would. */
export class PiClient {
  events = [];
  stderr = "";
  /** Returns the fields of the response to a dialog. */
  answerDialog = () => ({ cancelled: true });
  #lastId = 0;
  #replies = new Map();

  constructor(subprocess, model) {
    this.process = subprocess;
    this.model = model;
    let pending = "";
    subprocess.stdin.on("error", () => {});
    subprocess.stderr.on("data", (chunk) => {
      this.stderr += chunk;
    });
    subprocess.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = chunk.split("\n");
      lines[0] = pending + lines[0];
      pending = lines.pop();
      for (const line of lines) this.#receive(JSON.parse(line));
    });
    subprocess.then(() => {
      for (const resolve of this.#replies.values()) resolve({ success: false, error: `pi exited: ${this.stderr}` });
    });
  }

  async #receive(record) {
    if (record.type === "response")
      return this.#replies.get(record.id)?.({ ...record, eventsBefore: this.events.length });
    this.events.push(record);
    if (!["select", "confirm", "input"].includes(record.method)) return;
    this.process.stdin.write(
      `${JSON.stringify({ type: "extension_ui_response", id: record.id, ...(await this.answerDialog(record)) })}\n`,
    );
  }

  async #request(type, fields) {
    const id = String(++this.#lastId);
    const reply = new Promise((resolve) => this.#replies.set(id, resolve));
    this.process.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
    return reply.finally(() => this.#replies.delete(id));
  }

  async send(type, fields = {}) {
    const { success, data, error } = await this.#request(type, fields);
    if (!success) throw new Error(error);
    return data;
  }

  of = (type) => this.events.filter((event) => event.type === type);
  dialogs = () => this.events.filter(({ method }) => ["select", "confirm", "input"].includes(method));
  notifications = () => this.events.filter(({ method }) => method === "notify").map(({ message }) => message);

  /** Resolves when the agent has settled, or the command has returned. Like a user, it lets a notice's turn end first. */
  async prompt(message) {
    const { success, data, error, eventsBefore } = await this.#request("prompt", { message });
    if (error?.startsWith("Agent is already processing")) return this.idle().then(() => this.prompt(message));
    if (!success) throw new Error(error);
    if (data.disposition === "started")
      await until(
        () => this.events.slice(eventsBefore).some(({ type }) => type === "agent_settled"),
        () => `pi to settle. ${this.stderr}`,
      );
  }

  /** Has the model call a tool, and returns the result that the model gets. */
  async tool(name, parameters) {
    const cue = `[call ${crypto.randomUUID()}]`;
    this.model.on(cue, call(name, parameters));
    const before = this.events.length;
    await this.prompt(cue);
    const { result, isError } = this.events.slice(before).find(({ type }) => type === "tool_execution_end");
    const jobs = result.details?.jobs ?? [];
    return {
      text: result.content.map(({ text }) => text).join(""),
      isError,
      jobs,
      id: jobs[0]?.id,
      statuses: jobs.map(({ status }) => status),
    };
  }

  subagent = (parameters) => this.tool("subagent", parameters);
  job = (action, id, message) => this.tool("subagent_job", { action, id, message });

  /** The results that were put into the conversation outside a tool call. */
  async notices() {
    const { messages } = await this.send("get_messages");
    return messages.filter(({ customType }) => customType === "deputy-result");
  }

  async idle() {
    await until(async () => !(await this.send("get_state")).isStreaming);
  }

  quit() {
    this.process.stdin.end();
    return this.process;
  }
}
