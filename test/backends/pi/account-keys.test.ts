import { join } from "node:path";
import { expect, test } from "../../support/test.ts";

/** Sets up one provider and one account, and returns the keys that the provider is sent. */
function setUp(world, { provider, apiKey, stored, variable }) {
  const baseUrl = `${world.model.url}/v1`;
  const { providers } = JSON.parse(world.read(join(world.agentDir, "models.json")));
  providers[provider] = { baseUrl, api: "openai-completions", apiKey, models: [{ id: "billed" }] };
  world.write(join(world.agentDir, "models.json"), { providers });
  if (stored) world.write(join(world.agentDir, "auth.json"), { [provider]: stored });
  world.settings({ backends: { pi: { accounts: [{ name: "work", env: { [variable]: "account-key" } }] } } });
  const keys = [];
  world.model.server.serverInstance.server.prependListener("request", ({ headers }) => {
    if (headers.authorization !== "Bearer dummy") keys.push(headers.authorization);
  });
  return keys;
}

const stored = { type: "api_key", key: "stored-key" };
const CASES = {
  "auth.json has another": { provider: "groq", stored, variable: "GROQ_API_KEY" },
  "models.json has another": { provider: "huggingface", apiKey: "configured-key", variable: "HF_TOKEN" },
  "models.json names its variable and auth.json has another": {
    provider: "lab",
    apiKey: "$LAB_PASS",
    stored,
    variable: "LAB_PASS",
  },
  "it is named after a provider that has another": {
    provider: "my-lab",
    apiKey: "configured-key",
    variable: "MY_LAB_API_KEY",
  },
  "only the account has one": { provider: "lab", apiKey: "$LAB_PASS", variable: "LAB_PASS" },
};

test.for(Object.entries(CASES))("the account's key is sent when %s", async ([, given], { world }) => {
  const keys = setUp(world, given);
  const result = await world.pi().subagent({ agent: "scout", task: "go", model: `${given.provider}/billed` });
  expect(result.statuses, result.text).toEqual(["success"]);
  expect(keys).toEqual(["Bearer account-key"]);
});

test("an account with no key for the provider leaves the stored one in use", async ({ world }) => {
  const keys = setUp(world, { provider: "groq", apiKey: "configured-key", stored, variable: "OPENAI_API_KEY" });
  await world.pi().subagent({ agent: "scout", task: "go", model: "groq/billed" });
  expect(keys).toEqual(["Bearer stored-key"]);
});

test("the deputy command runs on an account's key when pi has no other", async ({ world }) => {
  world.providers({});
  const keys = setUp(world, CASES["only the account has one"]);
  const { exitCode, stdout } = await world.deputy(["run", "--agent", "scout", "--prompt", "go"]);
  expect(exitCode, stdout).toBe(0);
  expect(keys).toEqual(["Bearer account-key"]);
});
