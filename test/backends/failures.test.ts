import { expect, test } from "vitest";
import { reported } from "../../extensions/subagent/backends/failures.ts";
import { PI } from "../../extensions/subagent/backends/pi/facts.ts";

test.for([
  ["401: nope", "auth"],
  ['{"code":401}', "auth"],
  ["unexpected status 402 Payment Required", "usage_limit"],
  ["You exceeded your current quota", "usage_limit"],
  ["TypeError: x\n    at authentication (/opt/quota/cli.js:402:11)", "error"],
  ["SyntaxError in /opt/cli.js:401", "error"],
  ["write failed: Disk quota exceeded", "error"],
])("%j is %s", ([message, outcome]) => {
  expect(reported(PI, message).outcome).toBe(outcome);
});
