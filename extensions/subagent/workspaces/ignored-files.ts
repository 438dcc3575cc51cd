import { existsSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../common/files.ts";
import { ancestors } from "../common/paths.ts";
import { gitPaths } from "./git.ts";

/** What marks a Python environment. Its scripts name its own path, so a copy's `pip` would install into the original. */
const ENVIRONMENT_MARKS = ["pyvenv.cfg", "conda-meta"];

/** A checkout's ignored files and folders, as paths from its top. */
export interface IgnoredFiles {
  /** Those that a worktree gets: each `node_modules`, and what `.worktreeinclude` names. */
  wanted: string[];
  /** The outermost ones, whether they are wanted or not. */
  all: string[];
  /** The Python environments, which are never wanted. */
  environments: string[];
}

export async function findIgnoredFiles(checkout: string): Promise<IgnoredFiles> {
  const ignored = new Set(await untracked(checkout, ["--exclude-standard", "--directory"]));
  const included = (await namedByIncludeFile(checkout)).filter((path) => isAtOrUnder(ignored, path));
  const packages = [...ignored].filter((path) => path.split("/").includes("node_modules"));
  const candidates = outermost([...packages, ...included]);
  const folders = new Set([...ignored, ...candidates.flatMap(ancestors)]);
  const environments = new Set([...folders].filter((path) => path !== "." && isEnvironment(join(checkout, path))));
  return {
    wanted: candidates.filter((path) => !isAtOrUnder(environments, path)),
    all: outermost([...ignored]),
    environments: [...environments],
  };
}

async function namedByIncludeFile(checkout: string): Promise<string[]> {
  const file = join(checkout, ".worktreeinclude");
  if (!existsSync(file)) return [];
  // git copes with a byte order mark and CRLF, but would take UTF-16 for patterns that match nothing. This refuses it.
  readText(file);
  return untracked(checkout, [`--exclude-from=${file}`]);
}

/** The untracked paths that match the patterns which `options` name. */
async function untracked(checkout: string, options: string[]): Promise<string[]> {
  const paths = await gitPaths(checkout, "ls-files", ["--others", "--ignored", ...options]);
  return paths.map((path) => path.replace(/\/$/, ""));
}

function isEnvironment(folder: string): boolean {
  return ENVIRONMENT_MARKS.some((mark) => existsSync(join(folder, mark)));
}

function isAtOrUnder(folders: Set<string>, path: string): boolean {
  return ancestors(path).some((ancestor) => folders.has(ancestor));
}

function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !isAtOrUnder(all, join(path, "..")));
}
