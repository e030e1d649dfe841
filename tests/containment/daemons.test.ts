import assert from "node:assert/strict";
import { run, runSync } from "../../mod.ts";
import { subprocessTool } from "../../tool.ts";
import { timedOutWhen } from "../support/fakes.ts";
import { exists, folder, read } from "../support/files.ts";
import { canUnshare, cliOf, hostProgram, launch, said } from "../support/hosts.ts";
import { allPids, assertHas, commandOf, isAlive, nap, sh, statOf, until } from "../support/processes.ts";
import { test, withProc } from "../support/test.ts";

/** Each overwrites its environment with its title, and listens on a socket file only. */
const DAEMONS = {
  redis: (dir) => `redis-server --daemonize yes --port 0 --save '' --unixsocket ${dir}/socket --pidfile ${dir}/pid`,
  nginx: (dir) => `/usr/sbin/nginx -p ${dir} -e ${dir}/log -c ${dir}/nginx.conf`,
};

function stage(name) {
  const dir = folder({ "nginx.conf": "pid pid; worker_processes 2; events {}" });
  const pid = () => exists(`${dir}/pid`) ? Number(read(`${dir}/pid`)) : 0;
  let session;
  const members = () => allPids().filter((each) => statOf(each).session === session && isAlive(each));
  return {
    command: DAEMONS[name](dir),
    members,
    async ready() {
      await until(() => pid() > 1 && /^(nginx: master|redis-server unixsocket)/.test(commandOf(pid())));
      session = pid();
    },
    /** Nothing else would end one that a fault has left running. */
    [Symbol.dispose]: () => members().forEach((each) => process.kill(each, "SIGKILL")),
  };
}

for (const name of Object.keys(DAEMONS)) {
  test(`a timeout stops a daemonised ${name}`, withProc, async () => {
    using daemon = stage(name);
    const result = await timedOutWhen(daemon.ready, sh(`${daemon.command}; sleep 40`), { killDelay: "20s" });
    assertHas(result, { status: "timeout", termination: "terminate", containment: "tree" });
    assert.deepEqual(daemon.members(), []);
  });

  test(`the host's death stops a daemonised ${name}`, withProc, async () => {
    using daemon = stage(name);
    const host = launch(hostProgram(`await rl.start(sh(${JSON.stringify(`${daemon.command}; sleep 40`)}))`));
    await daemon.ready();
    process.kill(host.pid, "SIGKILL");
    await until(() => daemon.members().length === 0);
  });
}

test("a daemon with no variable at all is stopped, through every kind of call", withProc, async () => {
  const sleeper = nap();
  const command = ["/bin/sh", "-c", `/usr/bin/setsid -f /bin/${sleeper}; /usr/bin/yes`];
  const options = { inheritEnv: false, outputLimit: "1MiB", check: false };
  for (const result of [await run(command, options), runSync(command, options)]) {
    assertHas(result, { status: "output-limit", containment: "tree" });
  }
  const cli = launch([
    ...cliOf(),
    "--clean-env",
    "--",
    "/bin/sh",
    "-c",
    `/usr/bin/setsid -f /bin/${sleeper}; /bin/${sleeper}`,
  ]);
  await sleeper.started(2);
  process.kill(cli.pid, "SIGTERM");
  assert.equal((await cli.done).code, 130);
  sleeper.assertGone();
});

test("the agent tool leaves no daemon behind", withProc, async () => {
  const sleeper = nap();
  const output = await subprocessTool({ drainTimeout: 20 }).execute({
    command: ["setsid", "-f", "env", "-i", `/bin/sleep`, sleeper.argv[1]],
  });
  assertHas(output, { status: "success", leftovers: "stopped" });
  sleeper.assertGone();
});

test("a run that was stopped without the second mark does not claim the tree", async () => {
  const result = await run("yes", { onStdout() {}, lineLimit: 0, check: false });
  assertHas(result, { status: "output-limit", containment: "group" });
});

test("the mark leaves the child's variables, arguments, other limits and exit status as they are", async () => {
  const env = { "a.b": "1", "LANG": "no_SUCH", "PERL5OPT": "-Mnosuch", "PERL_UNICODE": "A", "X": "é\n" };
  const show = sh(
    "cat /proc/$$/environ /proc/$$/cmdline; grep -v 'file locks' /proc/$$/limits; exit 127",
    "--",
    "-x",
    "é",
    "",
  );
  const seen = async (options) => {
    const { stdout, stderr, exitCode } = await run(show, { env, inheritEnv: ["PATH"], check: false, ...options });
    return [stdout.replace(/RUNLEASH_RUN=[\d,]+/, "").split("\0").sort(), stderr, exitCode];
  };
  assert.deepEqual(await seen({ timeout: "20s", stderr: "stdout" }), await seen({}));
});

test(
  "where the system refuses the mark, the command runs once, and the tree is not claimed",
  { skip: !canUnshare },
  async () => {
    const dir = folder({ prlimit: "#!/bin/sh\necho 'prlimit: failed to set the limit' >&2; exit 1" });
    const refusing = ["unshare", "--mount", ...sh(`mount --bind ${dir}/prlimit /usr/bin/prlimit && exec "$@"`)];
    const answers = await said([
      ...refusing,
      ...hostProgram(`
    const once = async () => {
      const { stdout, stderr, containment } = await rl.run(sh("echo ran >>${dir}/log; echo out"), { timeout: "20s", env: { "not.for.dash": "" } });
      return [stdout, stderr, containment];
    };
    say([await once(), await once()]);`),
    ]);
    assert.deepEqual(answers, [["out\n", "", "group"], ["out\n", "", "group"]]);
    assert.equal(read(`${dir}/log`), "ran\nran\n");
  },
);
