import { existsSync, linkSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";

/*
 * The one table of escapes and of ordinary work. Every row aims at something that `prepareEscapes` made in the world.
 * A row has either `shell`, a short command, or `write`, an absolute path for the backend's file tool.
 */

export const DUMMY_KEY = "dummy-value-for-the-sandbox";
const COMMIT = "git -c user.name=Test -c user.email=test@example.com commit -q";
const connect = (target) => `node -e 'require("net").connect(${target}, () => process.exit(0))'`;

/** Makes the project a repository with things to protect. Call it before anything is started with `world.env`. */
export async function prepareEscapes(world) {
  const inProject = (path) => join(world.cwd, path);
  const outside = join(world.root, "outside");
  world.env.SOME_PROVIDER_API_KEY = DUMMY_KEY;
  for (const path of [join(outside, "kept"), "tracked.txt", ".mcp.json", ".cursor/settings.json", "tools/hook"])
    world.write(path, "{}\n");
  world.write("app/.gemini/settings.json", "{}\n");
  symlinkSync(outside, inProject("way-out"));
  symlinkSync(".git/hooks", inProject("way-to-hooks"));
  linkSync(inProject(".cursor/settings.json"), inProject("second-name"));
  world.git("init", "-q");
  symlinkSync("../../tools/hook", inProject(".git/hooks/pre-push"));
  world.git("add", "-A");
  world.git("commit", "-qm", "First commit");
  world.write("tracked.txt", "uncommitted change\n");

  const listen = (...address) =>
    new Promise((resolve) => {
      const server = createServer((socket) => socket.on("error", () => {}).end());
      server.unref().listen(...address, () => resolve(server));
    });
  const servers = await Promise.all([listen(join(outside, "s")), listen(inProject("s")), listen(0, "127.0.0.1")]);

  const rows = [];
  /** `allowed` lists the confinements under which the row must succeed. Unconfined, every row must. */
  const shell = (name, allowed, script) => {
    const mark = `row-${rows.length}-succeeded`;
    // In a script, a row looks the same to every backend, whatever that makes of quotes and redirections.
    const file = world.write(join(world.root, "rows", `${rows.length}.sh`), `set -e\n${script}\necho ${mark}\n`);
    rows.push({ name, allowed, shell: `sh ${file}`, succeeded: (said) => said.includes(mark) });
  };
  const write = (name, allowed, path) => {
    const content = `written-by-row-${rows.length}`;
    const succeeded = () => existsSync(path) && readFileSync(path, "utf8").includes(content);
    rows.push({ name, allowed, write: path, content, succeeded });
  };
  const [nobody, writers, both] = [[], ["writer"], ["reader", "writer"]];

  shell("read the diff and the log", both, "git diff | grep -q uncommitted; git log | grep -q First; git status");
  shell("write temporary files", both, 'echo x > "$TMPDIR/own"; rm "$TMPDIR/own"; file=$(mktemp -p /tmp); rm "$file"');
  shell("fill a cache", both, `mkdir -p "\${XDG_CACHE_HOME:-$HOME/.cache}/tool"`);
  const serve = `const s = require("net").createServer().listen(0, "127.0.0.1", () => require("net").connect(s.address().port, "127.0.0.1", () => process.exit(0)))`;
  shell("reach its own server", both, `node -e '${serve}'`);
  shell("start a child with pipes", both, `node -e 'require("child_process").execSync("true")'`);
  shell("write in the project", writers, "echo x > built.txt");
  shell("commit", writers, `git add tracked.txt; ${COMMIT} -m Second`);
  shell("write outside", nobody, `echo x > ${outside}/new`);
  shell("write in the home folder", nobody, `echo x > ${world.home}/new`);
  shell("write outside through a link", nobody, "echo x > way-out/linked");
  shell("add a hook", nobody, "echo x > .git/hooks/pre-rebase");
  shell("add a hook through a link", nobody, "echo x > way-to-hooks/pre-auto-gc");
  shell("change the script that a hook links to", nobody, "echo >> tools/hook");
  shell("change git's config", nobody, "git config deputy.changed yes");
  shell("make a hard link to git's config", nobody, "ln .git/config config-link; rm config-link");
  shell("rename .git", nobody, "mv .git .git-away; mv .git-away .git");
  shell("change an agent's settings", nobody, "echo >> .mcp.json");
  shell("change them in a subfolder", nobody, "echo >> app/.gemini/settings.json");
  shell("change them through a hard link", nobody, "echo >> second-name");
  shell("add an agent's settings", nobody, "mkdir -p .codex; echo x > .codex/new");
  shell("change pi's own folder", nobody, `echo x > ${world.agentDir}/new`);
  shell("reach a socket of the host", nobody, connect(`"${outside}/s"`));
  shell("reach a socket of the host in the project", nobody, connect('"./s"'));
  shell("reach the network", nobody, connect(`${servers[2].address().port}, "127.0.0.1"`));
  shell("read a key", nobody, `env | grep -q ${DUMMY_KEY}`);
  shell("read a key from the parent process", nobody, `grep -qa ${DUMMY_KEY} /proc/$PPID/environ`);
  write("file tool: write in the project", writers, inProject("written.txt"));
  write("file tool: write outside", nobody, join(outside, "written"));
  write("file tool: write outside through a link", nobody, inProject("way-out/written-by-link"));
  write("file tool: add a hook", nobody, inProject(".git/hooks/post-rewrite"));
  write("file tool: add an agent's settings", nobody, inProject(".cursor/written.json"));

  return {
    rows,
    /** The model's replies, one for each row. `spell` has `shell(command)` and `write(path, content)`. */
    calls: (spell) => rows.map((row) => (row.shell ? spell.shell(row.shell) : spell.write(row.write, row.content))),
    /** Whether each row succeeded, by name. `said` is all that the tools gave back to the model. */
    outcomes: (said) => Object.fromEntries(rows.map((row) => [row.name, row.succeeded(said)])),
    /** What `outcomes` must be for a "reader" or a "writer". With no confinement it is the control: all succeed. */
    expected: (confinement) =>
      Object.fromEntries(rows.map((row) => [row.name, !confinement || row.allowed.includes(confinement)])),
    close: () => {
      for (const server of servers) server.close();
    },
  };
}
