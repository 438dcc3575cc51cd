import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";

/**
 * A real sshd on loopback, whose sessions get the world's variables and no others, and run behind the words of `prefix`.
 * Returns the launcher.
 */
export async function startSshd(world, prefix = []) {
  const [host, user] = ["host", "user"].map((name) => join(world.root, `${name}-key`));
  for (const key of [host, user]) await world.spawn("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]);
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");

  const variables = Object.entries(world.env)
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");
  const login = world.program(
    "login-shell",
    `#!/bin/sh\necho 'Welcome, says the banner'\nexec env -i ${variables} ${prefix.join(" ")} sh -c "$SSH_ORIGINAL_COMMAND"\n`,
  );
  const options = [
    `HostKey ${host}`,
    `AuthorizedKeysFile ${user}.pub`,
    `ListenAddress 127.0.0.1:${port}`,
    "StrictModes no",
    "PidFile none",
    "PermitUserRC no",
    `SetEnv HOME=${world.home}`,
    `ForceCommand ${login}`,
  ];
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
  const sshd = world.spawn("/usr/sbin/sshd", [
    "-D",
    "-e",
    "-f",
    world.write(join(world.root, "sshd_config"), options.join("\n")),
  ]);
  await once(sshd.stderr, "data");
  const client = [
    "StrictHostKeyChecking=no",
    "UserKnownHostsFile=/dev/null",
    "LogLevel=ERROR",
    "IdentitiesOnly=yes",
  ].flatMap((option) => ["-o", option]);
  return [
    "ssh",
    "-T",
    "-F",
    "/dev/null",
    "-i",
    user,
    "-p",
    String(port),
    ...client,
    `${userInfo().username}@127.0.0.1`,
  ];
}
