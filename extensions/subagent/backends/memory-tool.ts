import { Type } from "@sinclair/typebox";
import { oneOf } from "../common/schema.ts";

/** The tool with which a child reads and changes its notes. The job's own process does the work, so the child needs no access. */
export const MEMORY_TOOL = {
  name: "agent_memory",
  description:
    "Read or change the notes that you keep between tasks. list: name the files. read: one file. append: add text to the end of a file, which is made if it is missing. replace: put text in the place of old; with no text, old is deleted.",
  parameters: Type.Object({
    action: oneOf(["list", "read", "append", "replace"]),
    file: Type.Optional(Type.String({ description: "A name that ends in .md. MEMORY.md, the index, by default" })),
    text: Type.Optional(Type.String()),
    old: Type.Optional(Type.String({ description: "Exact text that the file holds once" })),
  }),
};
