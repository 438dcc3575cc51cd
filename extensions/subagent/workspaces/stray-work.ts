import { basename } from "node:path";
import { branchesContaining, createBranch } from "./branches.ts";
import { gitLines, idOf, isAncestor } from "./git.ts";

// All worktrees share one set of branches and one stash, which the user and other jobs change too. Only the reflog of
// HEAD is a worktree's own, so that is what tells this agent's work from theirs.

/** An entry of a reflog. git does not translate the action, which reads like `checkout: moving from a to b`. */
export interface Move {
  commit: string;
  firstParent: string;
  seconds: number;
  action: string;
}

const GOES_TO_EXISTING_COMMIT = /^(checkout|reset|branch):|: fast-forward$|^$/i;
const LEAVES_COMMIT = /^(checkout|reset):/;

/** The oldest entry comes first. */
export async function readReflog(folder: string, ref: string): Promise<Move[]> {
  if (!(await idOf(folder, ref))) return [];
  const format = "--format=%H%x00%P%x00%gd%x00%gs";
  const lines = await gitLines(folder, ["log", "--walk-reflogs", "--date=unix", format, ref, "--"]);
  return lines.reverse().map((line) => {
    const [commit = "", parents = "", selector = "", action = ""] = line.split("\0");
    const seconds = Number(/\{(\d+)\}/.exec(selector)?.[1]);
    return { commit, firstParent: parents.split(" ")[0] ?? "", seconds, action };
  });
}

/** The branches with commits by the agent that `tip` lacks. A commit that is on no branch is given one. */
export async function keepStrayCommits(path: string, id: string, moves: Move[], tip: string): Promise<string[]> {
  const branches = new Set<string>();
  const finalTree = await idOf(path, `${tip}^{tree}`);
  // The newest comes first, so that the branch made for it also holds the ones that it builds on.
  for (const commit of commitsLeftBehind(moves).reverse()) {
    if (await isAncestor(path, commit, tip)) continue;
    const holders = await branchesContaining(path, commit);
    const wasSquashed = (await idOf(path, `${commit}^{tree}`)) === finalTree;
    if (holders.length === 0 && !wasSquashed)
      holders.push(await createBranch(path, `${id}-${commit.slice(0, 7)}`, commit));
    for (const branch of holders) branches.add(branch);
  }
  return [...branches];
}

/** The commits that the agent made and then moved away from. One that it amended or rebased was replaced instead. */
function commitsLeftBehind(moves: Move[]): string[] {
  const made = new Set(moves.filter(({ action }) => !GOES_TO_EXISTING_COMMIT.test(action)).map(({ commit }) => commit));
  const left = moves.filter(({ commit }, index) => {
    const next = moves[index + 1];
    return made.has(commit) && next && next.commit !== commit && LEAVES_COMMIT.test(next.action);
  });
  return [...new Set(left.map(({ commit }) => commit))];
}

/** The stash entries that were made in this worktree's lifetime, on a commit and a branch where it has been. */
export async function findStashes(path: string, branch: string, moves: Move[]): Promise<string[]> {
  const createdAt = moves[0]?.seconds ?? 0;
  const commits = new Set(moves.map(({ commit }) => commit));
  const names = branchesVisited(branch, moves);
  const isOurs = ({ firstParent, seconds, action }: Move): boolean => {
    const madeOn = /^(?:WIP on|On) ([^:]+):/.exec(action)?.[1] ?? "";
    return seconds >= createdAt && commits.has(firstParent) && names.has(madeOn);
  };
  return (await readReflog(path, "refs/stash")).filter(isOurs).map(({ commit }) => commit);
}

/** The names under which a stash entry may record the branches that the worktree has been on. */
function branchesVisited(branch: string, moves: Move[]): Set<string> {
  const switches = moves.flatMap(
    ({ action }) =>
      /^(?:checkout: moving from|Branch: renamed) \S+ to (?:refs\/heads\/)?(\S+)$/.exec(action)?.[1] ?? [],
  );
  const names = switches.length > 0 ? [branch, ...switches, "(no branch)"] : [branch];
  // Older versions of git record only the part after the last slash.
  return new Set(names.flatMap((name) => [name, basename(name)]));
}
