import { isRecord } from "../common/schema.ts";
import { clip, oneLine, paragraphs } from "../common/text.ts";
import type { TranscriptEntry } from "./record.ts";

const ENTRY_LENGTH = 8000;
const TELLING_PARAMETERS = [
  "command",
  "pattern",
  "query",
  "question",
  "message",
  "path",
  "file_path",
  "filePath",
  "url",
];

/** What a job has said and done. */
export class JobLog {
  readonly entries: TranscriptEntry[];
  /** The message being written. */
  streaming = "";
  /** The final answers so far: more than one when messages became further turns. */
  private answers: string;
  /** The messages since the last final answer. */
  private said = "";
  private readonly redact: (text: string) => string;

  constructor(redact: (text: string) => string, answers = "", entries: TranscriptEntry[] = []) {
    this.redact = redact;
    this.answers = answers;
    this.entries = entries;
  }

  /** The answer; or, until there is one, everything said so far. */
  get text(): string {
    return paragraphs(this.answers, this.said, this.redact(this.streaming));
  }

  add(kind: TranscriptEntry["kind"], text: string): void {
    this.entries.push({ kind, text: clip(this.redact(text), ENTRY_LENGTH) });
  }

  endMessage(text: string = this.streaming): void {
    this.streaming = "";
    if (!text.trim()) return;
    this.said = paragraphs(this.said, this.redact(text));
    this.add("said", text);
  }

  addToolCall(name: string, input: unknown): void {
    this.endMessage();
    const telling = isRecord(input)
      ? (TELLING_PARAMETERS.map((key) => input[key]).find(Boolean) ?? Object.values(input)[0])
      : input;
    this.add(
      "tool",
      oneLine(this.redact(`${name} ${typeof telling === "string" ? telling : (JSON.stringify(telling) ?? "")}`)),
    );
  }

  addAnswer(text: string): void {
    this.endMessage();
    this.answers = paragraphs(this.answers, this.redact(text));
    this.said = "";
  }
}
