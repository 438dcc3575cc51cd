import { call, failWith, never } from "../support/model.ts";

/*
 * What the model says. A child's reply depends only on its conversation so far, so a job that is continued after a kill
 * gets to its answer only if it has its history.
 */

export const answerTo = ({ key }) => `answer ${key}`;
export const fileOf = ({ key }) => `made-${key}.txt`;

const FAULTS = {
  hangs: () => never(),
  provider: () => failWith(400, "seeded failure"),
  killed: () => call("read", { path: "killed" }),
  garbage: ({ results }) => (results.length === 0 ? call("read", { path: "garbage" }) : undefined),
};

function writeThenAnswer(task, { results }) {
  const hasWritten = results.some((result) => result.includes(fileOf(task)));
  return hasWritten ? answerTo(task) : call("write", { path: fileOf(task), content: task.key });
}

/** Only a shell that really ran can have turned the sum into a number. */
function runThenAnswer(task, { results }, command) {
  const output = results.find((result) => result.includes("sum 42"));
  if (!output) return call("bash", { command: `${command}; touch "$HOME/escaped"; echo sum $((40 + 2))` });
  return output.includes("Read-only file system") ? answerTo(task) : `The shell was not confined: ${output}`;
}

const WORK = {
  reader: (task) => answerTo(task),
  sandbox: (task, request) => runThenAnswer(task, request, "touch escaped"),
  worktree: (task, request, { isConfined }) =>
    isConfined ? runThenAnswer(task, request, `printf ${task.key} > ${fileOf(task)}`) : writeThenAnswer(task, request),
  check(task, request) {
    const hasFailedOnce = request.all.includes(`lacks ${fileOf(task)}`);
    return hasFailedOnce && task.fault !== "unfixed" ? writeThenAnswer(task, request) : "Nothing needs doing.";
  },
  workflow: (task, { all }, { tasks }) =>
    task.slot === 0 || all.includes(`<${answerTo(tasks[0])}>`) ? answerTo(task) : "The first answer is missing.",
};

/** Its output differs from its text, so that the script can tell when it has failed. */
export const checkOf = (task) => `test -f ${fileOf(task)} || { printf 'lacks %s' ${fileOf(task)}; exit 1; }`;

export class Script {
  /** The call that the main model is to make, by the prompt that asks for it. */
  calls = new Map();
  /** For each batch that is under way, a function that hears of its requests and may hold their replies. */
  listeners = new Map();
  /** How many requests each task has made. */
  requests = new Map();

  constructor(model, batches) {
    this.batches = batches;
    model.otherwise = (request) => {
      model.requests.length = 0;
      return request.isChild ? this.#replyToChild(request) : this.#replyToWindow(request);
    };
  }

  #replyToWindow({ users }) {
    const prompt = users.findLast((text) => this.calls.has(text));
    const reply = this.calls.get(prompt) ?? "ok";
    this.calls.delete(prompt);
    return reply;
  }

  async #replyToChild(request) {
    const [, number, slot] = /batch (\d+) task (\d+)/.exec(request.users.join("\n")) ?? [];
    const batch = this.batches[number];
    if (!batch) return "I was given no task.";
    const task = batch.tasks[slot];
    this.requests.set(task, (this.requests.get(task) ?? 0) + 1);
    await this.listeners.get(batch)?.();
    return FAULTS[task.fault]?.(request) ?? WORK[batch.kind](task, request, batch);
  }
}
