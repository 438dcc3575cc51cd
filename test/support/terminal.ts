import { join } from "node:path";
import { until } from "./until.ts";

let terminals = 0;

/** Runs interactive pi, or a shell, in a tmux server of the world's own. The screen stays when the program has quit. */
export async function openTerminal(world, { args = [], columns = 120, rows = 70, shell = false } = {}) {
  const socket = join(world.root, `tmux-${++terminals}`);
  const tmux = (...words) => world.spawn("tmux", ["-S", socket, ...words], { reject: true });
  const screen = async () => (await tmux("capture-pane", "-p")).stdout.replace(/ +$/gm, "");
  let last = "";
  const shows = (pattern) =>
    until(
      async () => {
        last = await screen();
        return pattern.test(last) && last;
      },
      () => `${pattern} in\n${last}`,
    );
  const program = shell ? ["env", "PS1=$ ", "bash", "--norc"] : [join(world.bin, "pi"), "--offline", ...args];
  const keepScreen = [";", "set-option", "remain-on-exit", "on"];
  await tmux("new-session", "-d", "-x", String(columns), "-y", String(rows), ...program, ...keepScreen);
  await shows(shell ? /^\$/ : /\[Extensions\]/);
  const press = (key) => tmux("send-keys", key);
  const type = (text) => tmux("send-keys", "-l", text);
  // Sent together, since Enter would take a completion if their list had time to open.
  const enter = (text) => tmux("send-keys", "-l", text, ";", "send-keys", "Enter");
  // Closing the server hangs up on pi, as closing a terminal window does.
  async function close() {
    const program = Number((await tmux("display-message", "-p", "#{pane_pid}")).stdout);
    await tmux("kill-server");
    await until(() => !world.processes().some(({ pid }) => pid === program), "the terminal's program to exit");
  }
  return { tmux, screen, shows, press, type, enter, close };
}
