import { checkOf } from "./script.ts";

export const agentOf = ({ kind }) => (kind === "worktree" || kind === "check" ? "writer" : "reader");

/** The flags that start a batch of one job or one workflow, which `deputy` and pi's commands have in common. */
export function flagsOf({ kind, number, tasks, isConfined }) {
  return [
    ...(kind === "workflow" ? ["--detach", "--input", `key=${number}`] : []),
    ...(kind === "worktree" ? ["--isolation", "worktree"] : []),
    ...(kind === "check" ? ["--check", checkOf(tasks[0])] : []),
    ...(isConfined ? ["--sandbox"] : []),
  ];
}

/** The same as parameters of the `subagent` tool, for a batch of any size. */
export function parametersOf(batch) {
  const { kind, name, number, tasks, isConfined } = batch;
  if (kind === "workflow") return { workflow: "relay", task: name, inputs: [`key=${number}`] };
  return {
    tasks: tasks.map((task) => ({
      agent: agentOf(batch),
      task: task.text,
      check: kind === "check" ? checkOf(task) : undefined,
    })),
    isolation: kind === "worktree" ? "worktree" : undefined,
    sandbox: isConfined || undefined,
  };
}
