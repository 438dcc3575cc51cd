import { type Static, Type } from "@sinclair/typebox";

export const Worktree = Type.Object({
  repository: Type.String(),
  path: Type.String(),
  branch: Type.String(),
  /** A commit of the checkout as it was when the job started. */
  base: Type.String(),
  /** Absent until the job has ended and its changes are on the branch. */
  changed: Type.Optional(Type.Array(Type.String())),
  removed: Type.Optional(Type.Boolean()),
  /** In a follow-up, the commit at which the job before it left the branch. */
  since: Type.Optional(Type.String()),
  /** Submodules and nested repositories that hold files, which no commit of ours can. */
  nested: Type.Optional(Type.Array(Type.String())),
  /** Holds what the agent did after it left its own branch. */
  sideBranch: Type.Optional(Type.String()),
});
export type Worktree = Static<typeof Worktree>;
