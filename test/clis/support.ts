import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { call } from "../support/model.ts";

const MODULES = join(import.meta.dirname, "node_modules");
const PLATFORM = `${process.platform}-${process.arch}`;

/** The packages' install scripts are skipped, since they write to the home folder. This is what grok's would unpack. */
function grokProgram() {
  const path = join(MODULES, ".cache/grok");
  if (existsSync(path)) return path;
  mkdirSync(join(MODULES, ".cache"), { recursive: true });
  writeFileSync(
    `${path}.${process.pid}`,
    brotliDecompressSync(readFileSync(join(MODULES, `@xai-official/grok-${PLATFORM}/bin/grok.br`))),
    { mode: 0o755 },
  );
  renameSync(`${path}.${process.pid}`, path);
  return path;
}

function link(world, name, target) {
  if (!existsSync(target)) throw new Error(`${target} is missing. Run these tests with: npm run test:backends`);
  rmSync(join(world.bin, name), { force: true });
  symlinkSync(target, join(world.bin, name));
}

export function codexConfig(url) {
  return `model = "gpt-mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false
[analytics]\nenabled = false\n[feedback]\nenabled = false\n[features]\nplugins = false\napps = false\n[otel]\nmetrics_exporter = "none"
[model_providers.mock]\nname = "mock"\nbase_url = "${url}/v1"\nwire_api = "responses"\nenv_key = "MOCK_KEY"\nrequest_max_retries = 0\nstream_max_retries = 0\n`;
}

const claude = {
  model: "claude-sonnet-4-5",
  install(world) {
    link(world, "claude", join(MODULES, `@anthropic-ai/claude-code-${PLATFORM}/claude`));
    return {
      ANTHROPIC_BASE_URL: world.model.url,
      ANTHROPIC_API_KEY: "dummy-anthropic-key",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
    };
  },
  shell: (command) => call("Bash", { command }),
  write: (path, content = "x") => call("Write", { file_path: path, content }),
};

const throughClaude = (backend, variable) => ({
  ...claude,
  backend,
  model: `${backend}-mock`,
  install(world) {
    world.settings({ backends: { [backend]: { baseUrl: world.model.url } } });
    return { ...claude.install(world), [variable]: `dummy-${backend}-vendor-key` };
  },
});

const opencode = (program, shellTool, pathKey) => ({
  backend: "opencode",
  model: "mock/main",
  install(world) {
    link(world, "opencode", join(MODULES, program));
    const provider = {
      npm: "@ai-sdk/openai-compatible",
      options: { baseURL: `${world.model.url}/v1`, apiKey: "dummy" },
      models: { main: {}, other: {} },
    };
    const config = {
      model: "mock/main",
      enabled_providers: ["mock"],
      provider: { mock: provider },
      permission: { "*": "allow", bash: "allow", edit: "allow" },
    };
    // Version 1 installs a plug-in package into its configuration folder unless one is there, or npm is offline.
    return {
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      npm_config_offline: "true",
    };
  },
  shell: (command) => call(shellTool, { command, description: "Run it" }),
  write: (path, content = "x") => call("write", { [pathKey]: path, content }),
});

/** Each real CLI: how to aim it at the scripted model, and what its tools are called. */
export const CLIS = {
  codex: {
    model: "gpt-mock",
    install(world) {
      link(world, "codex", join(MODULES, ".bin/codex"));
      world.write(join(world.home, ".codex/config.toml"), codexConfig(world.model.url));
      return { MOCK_KEY: "dummy" };
    },
    shell: (cmd) => call("exec_command", { cmd, yield_time_ms: 30_000 }),
    write: (path, content = "x") =>
      call("exec_command", {
        cmd: `apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: ${path}\n+${content}\n*** End Patch\nEOF`,
      }),
  },
  claude,
  glm: throughClaude("glm", "GLM_API_KEY"),
  kimi: throughClaude("kimi", "KIMI_API_KEY"),
  gemini: {
    model: "gemini-2.5-flash",
    install(world) {
      link(world, "gemini", join(MODULES, ".bin/gemini"));
      const settings = {
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
        general: { enableAutoUpdate: false },
        // After 30 turns it would ask a model whether it is in a loop, and keep asking until the answer is JSON.
        model: { disableLoopDetection: true },
      };
      world.write(join(world.home, ".gemini/settings.json"), settings);
      return { GOOGLE_GEMINI_BASE_URL: world.model.url, GEMINI_API_KEY: "dummy" };
    },
    shell: (command) => call("run_shell_command", { command }),
    write: (path, content = "x") => call("write_file", { file_path: path, content }),
  },
  "opencode v1": opencode(`opencode-${PLATFORM}/bin/opencode`, "bash", "filePath"),
  "opencode v2": opencode(`@opencode/cli-${PLATFORM}/bin/opencode`, "shell", "path"),
  grok: {
    model: "mock",
    install(world) {
      link(world, "grok", grokProgram());
      const { url } = world.model;
      const config = `[cli]\nauto_update = false\n[features]\ntelemetry = false\nremote_fetch = false\nturn_summary = false\n[models]\ndefault = "mock"\n[model.mock]\nmodel = "mock"\nbase_url = "${url}/v1"\napi_key = "dummy"\n`;
      world.write(join(world.home, ".grok/config.toml"), config);
      world.model.isSideRequest = ({ model, tools, last }) =>
        !tools.includes("subagent") &&
        (model !== "mock" || tools.length < 2 || /^<system-reminder>.*(summary|recap|dashboard)/is.test(last));
      return { GROK_CLI_CHAT_PROXY_BASE_URL: `${url}/v1` };
    },
    shell: (command) => call("run_terminal_command", { command, description: "Run it" }),
    write: (path, content = "x") => call("write", { file_path: path, content }),
  },
  "command-code": {
    model: "mock/main",
    install(world) {
      link(world, "command-code", join(MODULES, ".bin/command-code"));
      world.write(join(world.home, ".commandcode/providers.json"), {
        provider: { mock: { baseURL: `${world.model.url}/v1`, apiKey: "$MOCK_KEY", models: { main: {} } } },
      });
      return { MOCK_KEY: "dummy", COMMAND_CODE_API_KEY: "dummy", CMD_LOCAL_ONLY: "1", COMMANDCODE_SKIP_UPDATES: "1" };
    },
    shell: (command) => call("shell_command", { command }),
    write: (path, content = "x") => call("write_file", { file_path: path, content }),
  },
};

/** Puts a CLI into the world. Returns the model name that selects it. */
export function install(world, name) {
  const { install: aim, model, backend = name } = CLIS[name];
  Object.assign(world.env, aim(world));
  return `${backend}:${model}`;
}
