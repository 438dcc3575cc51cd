import { accessSync, constants, statSync } from "node:fs";
import { mkdir, realpath, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { makePrivateFolder } from "../../common/files.ts";
import { MIB } from "../../common/limits.ts";
import { type GitOptions, git, gitPaths, tryGit } from "../git.ts";
import { copyIndex, indexEntries } from "../snapshot.ts";
import type { FileChange, Gap } from "./record.ts";
import { compareStamps, type Stamps, statsOf, takeStamps, wasTouchedSince } from "./stamps.ts";

// Listing the changes must not hold a job up for long, whatever lies in its folder.
const GIT_TIMEOUT_MS = 20_000;
const MAX_UNCOMMITTED_FILES = 5000;
const MAX_COUNTED_BYTES = 4 * MIB;

const STATUSES: Record<string, FileChange["status"]> = { A: "added", D: "deleted", R: "renamed" };

/** The folder whose files are compared. */
export interface Subject {
  top: string;
  isRepository: boolean;
  /** Takes a path from `top`. */
  isWanted(path: string): boolean;
}

/** Looks at the folder again, and says what has changed. */
export type Compare = () => Promise<{ files: FileChange[]; gaps: Gap[] }>;

/** A repository's files at one moment. Those that git cannot or should not read are stamped, and not in the tree. */
interface State {
  tree: string;
  tracked: string[];
  uncommitted: string[];
  stamps: Stamps;
}

/** The first look at a folder, which is plain data. Only one of the two is set. */
export interface Baseline {
  repository?: State;
  folder?: Stamps;
}

/** The whole repository that `cwd` is in. Where there is none, or git ignores `cwd`, it is that folder alone. */
export async function folderToCompare(cwd: string): Promise<Omit<Subject, "isWanted">> {
  const folder = await realpath(cwd);
  const top = await git(folder, ["rev-parse", "--show-toplevel"]).catch(() => undefined);
  const isIgnored = top && top !== folder && (await tryGit(folder, ["check-ignore", "--quiet", "."])) !== undefined;
  return top && !isIgnored ? { top, isRepository: true } : { top: folder, isRepository: false };
}

/** Takes the first look, unless `baseline` already holds it. git's index and new objects go in `scratch`, so the repository gains nothing. */
export async function startComparison(subject: Subject, scratch: string, baseline: Baseline = {}): Promise<Compare> {
  const { top, isRepository, isWanted } = subject;
  if (!isRepository) {
    baseline.folder ??= takeStamps(top, [""], isWanted);
    const before = baseline.folder;
    return async () => {
      const after = takeStamps(top, [""], isWanted);
      return { files: compareStamps(top, before, after, new Set()), gaps: ["no_repository", ...gapsOf(before, after)] };
    };
  }
  const options = await prepareScratch(top, scratch);
  baseline.repository ??= await readState(subject, options, []);
  const before = baseline.repository;
  return async () => {
    // A file that the job has told git to ignore must not pass for deleted.
    const after = await readState(subject, options, before.uncommitted);
    const stamped = compareStamps(
      top,
      before.stamps,
      after.stamps,
      new Set([...before.tracked, ...before.uncommitted]),
    );
    const stampedPaths = new Map([...before.stamps.files, ...after.stamps.files]);
    const inTrees = await diffTrees(top, before.tree, after.tree, options);
    const counted = withoutUncovered(top, inTrees, before.stamps.takenAt);
    const files = [...counted.filter(({ path }) => isWanted(path) && !stampedPaths.has(path)), ...stamped];
    return { files, gaps: gapsOf(before.stamps, after.stamps) };
  };
}

function gapsOf(before: Stamps, after: Stamps): Gap[] {
  return before.isComplete && after.isComplete ? [] : ["too_many_files"];
}

async function prepareScratch(top: string, scratch: string): Promise<GitOptions & { index: string }> {
  const objects = join(scratch, "objects");
  await makePrivateFolder(scratch);
  await mkdir(join(objects, "info"), { recursive: true });
  const ownObjects = resolve(top, await git(top, ["rev-parse", "--git-path", "objects"]));
  await writeFile(join(objects, "info", "alternates"), `${ownObjects}\n`);
  return { index: join(scratch, "index"), objects, timeout: GIT_TIMEOUT_MS };
}

async function readState(
  { top, isWanted }: Subject,
  options: GitOptions & { index: string },
  alsoRead: string[],
): Promise<State> {
  await copyIndex(top, options.index);
  const { paths: tracked, submodules } = await indexEntries(top, options);
  const listed = await gitPaths(top, "ls-files", ["--others", "--modified", "--exclude-standard"], options);
  const candidates = [...new Set([...listed, ...alsoRead])].filter(isWanted);
  if (candidates.length > MAX_UNCOMMITTED_FILES)
    throw new Error(`Over ${MAX_UNCOMMITTED_FILES} files are neither committed nor ignored.`);
  // git lists a nested repository with a slash at the end.
  const isForGit = (path: string): boolean =>
    !path.endsWith("/") && !submodules.includes(path) && isCountable(join(top, path));
  const uncommitted = new Set(candidates.filter(isForGit));
  const others = candidates.filter((path) => !uncommitted.has(path)).map((path) => path.replace(/\/$/, ""));
  const stamps = takeStamps(top, [...new Set([...others, ...submodules])], isWanted);
  const input = [...uncommitted].map((path) => `${path}\0`).join("");
  if (input) await git(top, ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], { ...options, input });
  const tree = await git(top, ["write-tree", "--missing-ok"], options);
  return { tree, tracked, uncommitted: [...uncommitted], stamps };
}

/** A file that is gone counts too, since git takes that as its deletion. */
function isCountable(path: string): boolean {
  if (!statsOf(path)?.isFile()) return true;
  try {
    accessSync(path, constants.R_OK);
    return statSync(path).size <= MAX_COUNTED_BYTES;
  } catch {
    return false;
  }
}

async function diffTrees(top: string, before: string, after: string, options: GitOptions): Promise<FileChange[]> {
  if (before === after) return [];
  const args = ["-r", "--find-renames", "--ignore-submodules", "--no-ext-diff", "--no-textconv", before, after];
  const names = await gitPaths(top, "diff-tree", ["--name-status", ...args], options);
  const counts = await gitPaths(top, "diff-tree", ["--numstat", ...args], options);
  const changes: FileChange[] = [];
  // Both lists have the same order. In each, a rename is followed by its two paths.
  while (names.length > 0) {
    const status = STATUSES[names.shift()?.[0] ?? ""] ?? "modified";
    const from = status === "renamed" ? names.shift() : undefined;
    const [line = ""] = counts.splice(0, from ? 3 : 1);
    const [added, removed] = line.split("\t");
    const lines = added === "-" ? { binary: true } : { added: Number(added), removed: Number(removed) };
    changes.push({ path: names.shift() ?? "", status, from, ...lines });
  }
  return changes;
}

/** When a `.gitignore` has changed, git may see a file for the first time that has been there all along. */
function withoutUncovered(top: string, changes: FileChange[], startedAt: number): FileChange[] {
  if (!changes.some(({ path }) => basename(path) === ".gitignore")) return changes;
  return changes.filter(({ path, status }) => status !== "added" || wasTouchedSince(join(top, path), startedAt));
}
