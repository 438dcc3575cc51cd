import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connectMcp } from "../support/mcp-client.ts";
import { ROOT } from "../support/world.ts";

/** Each parameter's name, type and allowed values, as one line apiece. */
function parametersOf(place, schema) {
  const values = schema.enum?.map((value) => `${place} = ${value}`) ?? [];
  const children = Object.entries({ ...schema.properties, ...(schema.items && { "[]": schema.items }) });
  const optional = children.filter(([name]) => name !== "[]" && !schema.required?.includes(name));
  return [
    `${place}: ${schema.type}`,
    ...values,
    ...optional.map(([name]) => `${place}.${name} is optional`),
    ...children.flatMap(([name, child]) => parametersOf(`${place}.${name}`, child)),
  ];
}

/** Every name that a program can rely on, as the running product shows it. */
export async function interfaceOf(world) {
  const pi = world.pi();
  await pi.prompt("hello");
  const tools = world.model.requests.at(-1).body.tools.map((tool) => tool.function);
  const { commands } = await pi.send("get_commands");
  await pi.quit();
  const { client, server } = await connectMcp(world);
  const mcpTools = (await client.listTools()).tools;
  server.stdin.end();
  const help = async (...args) => (await world.deputy([...args, "--help"])).stdout;
  const cli = [];
  for (const [, name] of (await help()).matchAll(/^ {2}(\w+)/gm))
    cli.push(name, ...Array.from((await help(name)).matchAll(/--[\w-]+/g), ([flag]) => `${name} ${flag}`));
  const readJson = (path) => JSON.parse(readFileSync(join(ROOT, path), "utf8"));
  const manifest = readJson("package.json");
  const bridge = await import(join(ROOT, manifest.exports["./bridge"]));
  return {
    tools: tools
      .filter(({ name }) => /agent/.test(name))
      .flatMap(({ name, parameters }) => parametersOf(name, parameters)),
    commands: commands.filter(({ sourceInfo }) => sourceInfo.path.startsWith(ROOT)).map(({ name }) => name),
    cli,
    mcp: mcpTools.flatMap(({ name, inputSchema }) => parametersOf(name, inputSchema)),
    settings: parametersOf("deputy.json", readJson("deputy.schema.json")),
    exports: [...Object.keys(manifest.exports), ...Object.keys(manifest.bin), ...Object.keys(bridge)],
    bridge: [...Object.values(bridge.CHANNELS), ...bridge.METHODS],
  };
}
