import * as fc from "fast-check";
import { parseJsonFile } from "../../extensions/subagent/common/json-file.ts";
import { UserSettings } from "../../extensions/subagent/common/settings.ts";
import { expect, SEEDED, test } from "../support/test.ts";

const parse = (text) => parseJsonFile(UserSettings, "deputy.json", text);

test.for([
  ["", {}],
  ["// nothing yet\n", {}],
  ['{\r\n  // mine\r\n  "concurrency": 2, /* for now */\r\n}', { concurrency: 2 }],
  [
    '{ "backends": { "glm": { "baseUrl": "http://a/*b*/,}", }, } }',
    { backends: { glm: { baseUrl: "http://a/*b*/,}" } } },
  ],
])("%j is read", ([text, value]) => {
  expect(parse(text)).toEqual(value);
});

test.for([
  ['{\n  "concurrency": 2\n  "waitSeconds": 3\n}', "deputy.json:3: This is not JSON: comma expected"],
  ["{\r\n\r\n  'concurrency': 2\r\n}", "deputy.json:3: "],
  ['{\n  "concurrency": 2,\n', "deputy.json:3: "],
  ["{}\n{}", "deputy.json:2: "],
  ['{\n\n  "concurrency": "2"\n}', "concurrency must be integer (line 3)"],
  ['{\n  "concurency": 2\n}', "concurency is not allowed here (line 2)"],
  ['{ "backends": { "pi": { "accounts": [\n{ "name": "a" },\n{}\n] } } }', "accounts[1].name is missing (line 3)"],
])("%j is refused with its line", ([text, message]) => {
  expect(() => parse(text)).toThrow(message);
});

test("a file that is nested without end is refused", () => {
  expect(() => parse("[".repeat(500_000))).toThrow("nested too deeply");
});

test("any text in plain JSON is read as it was written", async () => {
  await fc.assert(
    fc.property(fc.string({ unit: "binary" }), ($schema) => {
      expect(parse(JSON.stringify({ $schema }))).toEqual({ $schema });
    }),
    SEEDED,
  );
});
