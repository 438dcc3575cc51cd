import { type Static, Type } from "@sinclair/typebox";
import { oneOf } from "../../common/schema.ts";

export const FileChange = Type.Object({
  path: Type.String(),
  status: oneOf(["added", "modified", "deleted", "renamed"]),
  /** A renamed file's old path. */
  from: Type.Optional(Type.String()),
  /** Numbers of lines. They are absent for a binary file, and for one that was compared by size and time. */
  added: Type.Optional(Type.Integer()),
  removed: Type.Optional(Type.Integer()),
  binary: Type.Optional(Type.Boolean()),
});
export type FileChange = Static<typeof FileChange>;

/** What the comparison could not see. */
export const Gap = oneOf(["no_repository", "too_many_files", "added_folders", "launcher"]);
export type Gap = Static<typeof Gap>;

/** What changed in a writer's folder while it ran, as the job's record stores it and as programs read it. */
export const Changes = Type.Object({
  /** The folder that the paths start from. */
  folder: Type.String(),
  /** The first of the files. */
  files: Type.Array(FileChange),
  total: Type.Integer(),
  gaps: Type.Array(Gap),
  /** Whether the job had a worktree to itself, so that the changes are its own. */
  exclusive: Type.Boolean(),
  /** The other writers of this process that were at work in the folder meanwhile. */
  sharedWith: Type.Array(Type.String()),
  /** Why there is no list. */
  error: Type.Optional(Type.String()),
});
export type Changes = Static<typeof Changes>;
