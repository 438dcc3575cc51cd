import { type Static, Type } from "@sinclair/typebox";

/** What changed in the user's checkout while a job ran in a worktree. */
export const CheckoutChanges = Type.Object({
  files: Type.Array(Type.String()),
  /** Whether it is now on another commit or branch. */
  headMoved: Type.Boolean(),
  /** Why it could not be compared. */
  error: Type.Optional(Type.String()),
});
export type CheckoutChanges = Static<typeof CheckoutChanges>;

/** A job's worktree, as the job's record stores it. */
export const Worktree = Type.Object({
  /** The top folder of the user's checkout. */
  repository: Type.String(),
  path: Type.String(),
  branch: Type.String(),
  /** A commit of the checkout as it was when the job started. */
  base: Type.String(),
  /** In a follow-up, the commit at which the job before it left the branch. */
  since: Type.Optional(Type.String()),
  /** Set in a follow-up that had to start from the checkout, because the earlier worktree and branch were gone. */
  restarted: Type.Optional(Type.Boolean()),
  /** Set from the making of the folder until it is ready to work in. No agent starts there meanwhile. */
  needsPreparing: Type.Optional(Type.Boolean()),

  /** The files that the branch changes. This and the fields below are absent until the worktree has been closed. */
  changed: Type.Optional(Type.Array(Type.String())),
  removed: Type.Optional(Type.Boolean()),
  /** Submodules and nested repositories that hold files, which no commit of ours can. */
  nested: Type.Optional(Type.Array(Type.String())),
  /** The other files that are only in the worktree, because git ignores them or cannot read them. */
  ignored: Type.Optional(Type.Array(Type.String())),
  /** The branch that the agent ended on, when that was not the job's own. */
  endedOn: Type.Optional(Type.String()),
  /** Holds the agent's last state, when that does not build on the job's branch. */
  sideBranch: Type.Optional(Type.String()),
  /** Branches with commits by the agent that the job's branch lacks. */
  otherBranches: Type.Optional(Type.Array(Type.String())),
  /** The commits of the stash entries that the agent left. */
  stashes: Type.Optional(Type.Array(Type.String())),
  checkout: Type.Optional(CheckoutChanges),
});
export type Worktree = Static<typeof Worktree>;
