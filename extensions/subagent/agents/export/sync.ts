import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Agent, Problem } from "../agent.ts";
import { readFolder } from "../catalog.ts";
import { duplicateNames } from "../check.ts";
import { findAgentFiles } from "../find.ts";
import { relayFor } from "./relay.ts";
import { exportName, hasStamp, isUnedited, stamped } from "./stamp.ts";
import { TARGET_NAMES, TARGETS, type Target, type TargetName } from "./targets.ts";

/** Set by every target, or meaning nothing outside pi. */
const NEVER_REPORTED = ["name", "description", "family", "displayName", "permission", "run-agent"];

export interface SyncOptions {
  root: string;
  targets: TargetName[];
  check: boolean;
  force: boolean;
  /** The backend that the agent's file asks for, if it names one. */
  backendOf(agent: Agent): string | undefined;
}

export interface SyncedFile {
  path: string;
  /** `stale` is what `written` would have been under `--check`. A `conflict` was not written by sync, or was edited since. */
  state: "unchanged" | "written" | "stale" | "conflict";
  remarks: string[];
}

export interface SyncResult {
  /** Any of these stops the sync before it writes. */
  errors: Problem[];
  warnings: Problem[];
  files: SyncedFile[];
  /** Files in the targets' folders that have no source. They are never deleted. */
  strays: string[];
}

export function exportAgent(
  agent: Agent,
  name: TargetName,
  backend: string | undefined,
): { text: string; remarks: string[] } {
  const target: Target = TARGETS[name];
  const renamed = exportName(agent.name) === agent.name ? [] : [`named ${exportName(agent.name)} there`];
  if (backend && backend !== name) {
    const text = stamped(target.write({ ...relayFor(agent, backend, target), name: exportName(agent.name) }));
    return {
      text,
      remarks: [
        `a relay to ${backend}; it needs the deputy MCP server, and \`deputy trust\` for the agent`,
        ...renamed,
      ],
    };
  }
  const lost = Object.keys(agent.origins).filter(
    (field) =>
      !NEVER_REPORTED.includes(field) &&
      !target.expresses.includes(field) &&
      !(field === "model" && agent.model === "inherit"),
  );
  if (agent.access.permission === "yolo") lost.push("permission: yolo");
  const remarks = [
    ...(lost.length > 0 ? [`cannot express ${lost.join(", ")}`] : []),
    ...(target.caveats?.(agent) ?? []),
    ...renamed,
  ];
  return { text: stamped(target.write({ ...agent, name: exportName(agent.name) })), remarks };
}

export function sync({ root, targets: asked, check, force, backendOf }: SyncOptions): SyncResult {
  const filesOf = (name: TargetName): string[] =>
    findAgentFiles({ folder: join(root, TARGETS[name].folder), layer: "project", dialect: name }).files.map(
      ({ path }) => path,
    );
  // A target that was asked for once stays current, or its files would keep access that their sources have lost.
  const targets = TARGET_NAMES.filter(
    (name) =>
      asked.includes(name) || filesOf(name).some((path) => hasStamp(readFileSync(path, "utf8").replaceAll("\r", ""))),
  );
  const readings = readFolder({ folder: join(root, "agents-src"), layer: "project", dialect: "source" });
  const agents = readings.flatMap(({ agent }) => agent ?? []);
  const problems = [...readings.flatMap((reading) => reading.problems), ...duplicateNames(agents, exportName)];
  const [errors, warnings] = [
    problems.filter(({ severity }) => severity !== "warning"),
    problems.filter(({ severity }) => severity === "warning"),
  ];
  if (errors.length > 0) return { errors, warnings, files: [], strays: [] };
  const backends = agents.map(backendOf);

  const files = targets.flatMap((name) =>
    agents.map((agent, index): SyncedFile => {
      const path = join(root, TARGETS[name].folder, `${exportName(agent.name)}.${TARGETS[name].extension}`);
      const { text, remarks } = exportAgent(agent, name, backends[index]);
      // git may have checked the file out with CRLF.
      const present = existsSync(path) ? readFileSync(path, "utf8").replaceAll("\r\n", "\n") : undefined;
      if (present === text) return { path, state: "unchanged", remarks };
      if (present !== undefined && !force && !isUnedited(present)) return { path, state: "conflict", remarks };
      if (check) return { path, state: "stale", remarks };
      mkdirSync(dirname(path), { recursive: true });
      writeFileAtomic.sync(path, text);
      return { path, state: "written", remarks };
    }),
  );
  const ours = new Set(files.map(({ path }) => path));
  return { errors, warnings, files, strays: targets.flatMap(filesOf).filter((path) => !ours.has(path)) };
}
