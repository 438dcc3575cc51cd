import type { Readable } from "node:stream";
import { LIMITS } from "../common/limits.ts";
import { parseJson } from "../common/schema.ts";

/**
 * Calls back with each JSON object on the stream, and passes over whatever else a child prints. Node's readline would
 * also split at U+2028, and neither it nor execa can cap a line.
 */
export function readJsonLines(stream: Readable, onRecord: (record: unknown) => void, onOverflow: () => void): void {
  let pending = "";
  const deliver = (line: string): void => {
    // A stray write with no newline of its own ends up in front of the next record.
    const record = parseJson(line) ?? parseJson(line.slice(Math.max(0, line.search(/\{"(type|id)":/))));
    if (record) onRecord(record);
  };
  const onData = (chunk: string): void => {
    const lines = chunk.split("\n");
    if (pending.length + (lines[0]?.length ?? 0) > LIMITS.protocolLineLength) {
      pending = "";
      stream.off("data", onData);
      onOverflow();
      return;
    }
    lines[0] = pending + lines[0];
    pending = lines.pop() ?? "";
    lines.forEach(deliver);
  };
  stream
    .setEncoding("utf8")
    .on("data", onData)
    .on("end", () => deliver(pending));
}
