import { vi } from "vitest";
/** A repository with one commit, uncommitted work, and an agent that runs in a worktree. */
export function repository(world) {
  world.git("init");
  for (const [path, text] of Object.entries({
    "tracked.txt": "committed\n",
    "gone.txt": "x",
    "sub/keep.txt": "x",
    ".gitignore": "*.log\n",
  }))
    world.write(path, text);
  world.git("add", ".");
  world.git("commit", "-m", "First");
  world.write("tracked.txt", "uncommitted\n");
  world.write("untracked.txt", "new\n");
  world.agent("editor", "isolation: worktree");
}

/** For tests that call our git code in this process, where it must read the world's git settings and no others. */
export function repositoryForDirectCalls(world) {
  vi.stubEnv("HOME", world.home);
  vi.stubEnv("XDG_CONFIG_HOME", undefined);
  repository(world);
  world.git("config", "--global", "user.name", "Test");
  world.git("config", "--global", "user.email", "test@example.com");
}
