import { join } from "node:path";
import { expect, test } from "../support/test.ts";
import { recordingProxy } from "./proxy.ts";
import { codexConfig, install } from "./support.ts";

const [OWN, RIVAL] = ["dummy-account-key", "dummy-rival-key"];

function opencode(world, url) {
  const config = JSON.parse(world.env.OPENCODE_CONFIG_CONTENT);
  Object.assign(config.provider.mock, { env: ["MOCK_API_KEY"], options: { baseURL: `${url}/v1` } });
  world.env.OPENCODE_CONFIG_CONTENT = JSON.stringify(config);
  world.write(join(world.home, ".local/share/opencode/auth.json"), { mock: { type: "api", key: RIVAL } });
  return { MOCK_API_KEY: OWN };
}

/** Each case aims its CLI at `url`, leaves a rival credential in its way, and gives the account's variables. */
const CASES = [
  [
    "claude",
    "a login in its folder, over exported keys",
    (world, url) => {
      Object.assign(world.env, { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: RIVAL, CLAUDE_CODE_OAUTH_TOKEN: RIVAL });
      const claudeAiOauth = { accessToken: OWN, expiresAt: Date.now() + 86_400_000, scopes: ["user:inference"] };
      world.write(join(world.home, "work/.credentials.json"), { claudeAiOauth });
      return { CLAUDE_CONFIG_DIR: join(world.home, "work") };
    },
  ],
  [
    "claude",
    "a key, over an exported token and the settings' keys",
    (world, url) => {
      Object.assign(world.env, { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: RIVAL });
      world.write(join(world.home, ".claude/settings.json"), {
        apiKeyHelper: `echo ${RIVAL}`,
        env: { ANTHROPIC_API_KEY: RIVAL },
      });
      return { ANTHROPIC_API_KEY: OWN };
    },
  ],
  [
    "codex",
    "a login in its folder, over an exported key",
    (world, url) => {
      Object.assign(world.env, { CODEX_API_KEY: RIVAL, OPENAI_API_KEY: RIVAL });
      world.write(
        join(world.home, "work/config.toml"),
        codexConfig(url).replace('env_key = "MOCK_KEY"', "requires_openai_auth = true"),
      );
      world.write(join(world.home, "work/auth.json"), { OPENAI_API_KEY: OWN });
      return { CODEX_HOME: join(world.home, "work") };
    },
  ],
  [
    "gemini",
    "a key in its folder, over exported keys",
    (world, url) => {
      Object.assign(world.env, { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: RIVAL, GOOGLE_API_KEY: RIVAL });
      world.write(
        join(world.home, "work/.gemini/settings.json"),
        world.read(join(world.home, ".gemini/settings.json")),
      );
      world.write(join(world.home, "work/.gemini/.env"), `GEMINI_API_KEY=${OWN}\n`);
      world.env.GEMINI_CLI_TRUST_WORKSPACE = "true";
      return { GEMINI_CLI_HOME: join(world.home, "work") };
    },
  ],
  [
    "grok",
    "a key, over an exported one",
    (world, url) => {
      const path = join(world.home, ".grok/config.toml");
      world.write(
        path,
        world
          .read(path)
          .replace(world.model.url, url)
          .replace('api_key = "dummy"', 'env_key = ["GROK_CODE_XAI_API_KEY", "XAI_API_KEY"]'),
      );
      world.env.GROK_CODE_XAI_API_KEY = RIVAL;
      return { XAI_API_KEY: OWN };
    },
  ],
  ["opencode v1", "a key, over a stored login", opencode],
  ["opencode v2", "a key, over a stored login", opencode],
];

test.for(CASES)("%s sends the account's credential: %s", async ([name, , arrange], { world, model }) => {
  const choice = install(world, name);
  const proxy = await recordingProxy(model);
  const accounts = [{ name: "work", env: arrange(world, proxy.url) }];
  world.settings({ backends: { [choice.split(":")[0]]: { accounts } } });
  const { stdout } = await world.deputy(["run", "--agent", "scout", "--model", choice, "--prompt", "go"]);
  expect(JSON.parse(stdout), stdout).toMatchObject({ result: "ok", account: "work" });
  expect(new Set(JSON.stringify(proxy.headers).match(/dummy-[\w-]+/g))).toEqual(new Set([OWN]));
});
