import { Type } from "@sinclair/typebox";
import { expect, test } from "vitest";
import { list, text, when } from "../../extensions/subagent/backends/patterns.ts";

test.for([
  ["a list", list, [1], { type: "array" }],
  ["any text", text, "words", { type: "string" }],
  ["a schema of an object", Type.Object({ id: text }), { id: "1" }, { type: "object" }],
  ["a record of one type", { type: "end" }, { type: "end" }, { type: "start" }],
  ["a record of any type", { type: text }, { type: "end" }, { type: 1 }],
])("the pattern for %s matches that and nothing else", ([, pattern, fitting, other]) => {
  const handled = [];
  const rule = when(pattern, (record) => handled.push(record));
  expect([rule(fitting), rule(other), rule(null)]).toEqual([true, false, false]);
  expect(handled).toEqual([fitting]);
});
