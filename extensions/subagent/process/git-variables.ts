/**
 * The variables that tie git to one repository, as `git rev-parse --local-env-vars` lists them. Git sets some of them
 * for its hooks, and a git that inherits them in another folder works on the hook's repository and index.
 */
export const GIT_REPOSITORY_VARIABLES: readonly string[] = [
  "GIT_ALTERNATE_OBJECT_DIRECTORIES",
  "GIT_COMMON_DIR",
  "GIT_CONFIG",
  "GIT_CONFIG_COUNT",
  "GIT_CONFIG_PARAMETERS",
  "GIT_DIR",
  "GIT_GRAFT_FILE",
  "GIT_IMPLICIT_WORK_TREE",
  "GIT_INDEX_FILE",
  "GIT_INTERNAL_SUPER_PREFIX",
  "GIT_NO_REPLACE_OBJECTS",
  "GIT_OBJECT_DIRECTORY",
  "GIT_PREFIX",
  "GIT_REPLACE_REF_BASE",
  "GIT_SHALLOW_FILE",
  "GIT_WORK_TREE",
];

/** Changes to an environment that remove all of those variables. */
export const WITHOUT_GIT_REPOSITORY: Readonly<Record<string, undefined>> = Object.fromEntries(
  GIT_REPOSITORY_VARIABLES.map((name) => [name, undefined]),
);
