import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { closeWorktree } from "../../extensions/subagent/workspaces/close.ts";
import { openWorktree } from "../../extensions/subagent/workspaces/open.ts";
import { prepareWorktree } from "../../extensions/subagent/workspaces/prepare.ts";
import { createWorld } from "../support/world.ts";

const SOURCE_FILES = 20_000;
const DEPENDENCY_FILES = 10_000;
const DEPENDENCY_BYTES = 200_000_000;

/** What a worktree costs in a large repository, before its agent starts and after it ends. */
export async function measureWorktree({ table }) {
  const world = await createWorld();
  const sourcePath = (index) => `src/${index % 200}/${index}.js`;
  const dependencyPath = (index) => `node_modules/package-${index % 500}/lib/${index}.js`;
  const fileBytes = DEPENDENCY_BYTES / DEPENDENCY_FILES;
  for (let index = 0; index < SOURCE_FILES; index++) world.write(sourcePath(index), `// File ${index}\n`.repeat(80));
  for (let index = 0; index < DEPENDENCY_FILES; index++) world.write(dependencyPath(index), randomBytes(fileBytes));
  world.write(".gitignore", "node_modules\n");
  world.git("init", "-q");
  world.git("add", ".");
  world.git("-c", "gc.auto=0", "commit", "-qm", "First");

  const timed = async (step, work) => {
    const start = performance.now();
    const result = await work();
    table.add(`A large worktree: ${step}`, "ms", performance.now() - start);
    return result;
  };
  const path = join(world.agentDir, "deputy/worktrees/bench");
  const preparation = { signal: AbortSignal.any([]), note: console.error, onOutput() {} };
  const opened = await timed("making it", () => openWorktree(world.cwd, path, "bench"));
  await timed("bringing in the dependencies", () => prepareWorktree(opened.worktree, preparation));
  const isCopied = statSync(join(path, dependencyPath(DEPENDENCY_FILES - 1))).size === fileBytes;
  const closed = await timed("finding it unchanged, and removing it", () => closeWorktree(opened, "bench"));
  if (!isCopied || !closed.removed) process.exitCode = 1;
  await world.dispose();
}
