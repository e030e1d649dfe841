import assert from "node:assert/strict";
import fs from "node:fs";
import { shellQuote, start } from "../../mod.ts";
import { screenOf } from "../../screen.ts";
import { exists, folder } from "../support/files.ts";
import { awaiting } from "../support/groups.ts";
import { cliOf, exec, launch } from "../support/hosts.ts";
import { assertHas, nap, sh } from "../support/processes.ts";
import { assertFree, freePort, serverProgram } from "../support/servers.ts";
import { test } from "../support/test.ts";

const group = (...args) => [...cliOf(), "group", ...args];
const SERVER = shellQuote(serverProgram("await serve(answering())"));

test("lines run together behind their names, which are guessed if none are given", async () => {
  const cwd = folder({
    "package.json": JSON.stringify({ scripts: { lint: "echo clean" } }),
    "bin/go": "#!/bin/sh\necho $A",
  });
  const { code, stdout } = await exec(
    group("npm run lint -s", "B='a b' A=1 ./bin/go", "(cd bin && ./go)", "--env", "A=2"),
    {
      cwd,
    },
  );
  assert.deepEqual([code, stdout.match(/.*\|.*/g).sort()], [0, ["go   | 1", "go-2 | 2", "lint | clean"]]);
});

test("the exit code is the first failure's, or says why we stopped", async () => {
  const [sleeper, cwd] = [nap(), folder()];
  const cases = [
    [[`${sleeper}`, "echo why; exit 3", "--names", "a, b"], 3, /a \* stopped\nb ! Command failed[^]*b ! +why\n$/],
    [["--keep-going", "touch go; exit 4", `${awaiting("go")}; sleep 0.2; echo went on; exit 5`], 4, /\| went on/],
    [["--restart", "1", "echo try; kill -KILL $$"], 137, /try[^]*\(1 of 1\)[^]*try/],
    [["--timeout", "0.2", "--restart", "9", `${sleeper}`], 124, /stopped\n$/],
    [["--then", "echo ran", "--startup-timeout", "0.2", `${sleeper}`], 124, /not healthy within 200 ms/],
    [["--then", "echo ran", "true"], 124, /before it was healthy/],
    [["--then", "exit 6", SERVER], 6, /stopped\n.*exit code 6/],
  ];
  for (const [args, code, shown] of cases) {
    const result = await exec(group(...args), { cwd });
    assertHas(result, { code }, args.join(" "));
    assert.match(result.stdout, shown);
    sleeper.assertGone();
  }
  const late = await exec(group("--keep-going", "--timeout", "3", `${sleeper}`, "exit 3"));
  assertHas(late, { code: 3, stderr: "runleash: The group timed out after 3 s\n" });
  assertHas(await exec(sh(`{ ${shellQuote(group("yes"))}; echo $? >&2; } | head -1`)), { stderr: "141\n" });
});

test("wrong usage is refused before anything starts", async () => {
  const cwd = folder();
  const cases = [
    [["--names", "a"], /--names has 1 for 2 lines/],
    [["--names", "a,a"], /two lines the name "a"/],
    [["--names", "a-b,a_b", "--then", "true"], /A_B_URL/],
    [["--keepgoing"], /Unknown option "--keepgoing"/],
    [["--restart-tries", "3"], /has --restart/],
    [["--restart", "often"], /--restart must be a whole number/],
    [["--url", "db=tcp://localhost:1"], /--url must be NAME=URL, for one of touch, touch-2/],
    [["--url", "touch=ftp://localhost"], /protocol/],
    [[" "], /A line is empty/],
  ];
  for (const [args, message] of cases) {
    const { code, stderr } = await exec(group("touch ran", "touch ran", ...args), { cwd });
    assert.deepEqual([code, exists(`${cwd}/ran`)], [2, false]);
    assert.match(stderr, message);
  }
  assert.match((await exec(group("--help"))).stdout, /^Usage: runleash group/m);
});

test("--then gets each server's URL, and they are stopped afterwards", async () => {
  const port = await freePort();
  const redis = `timeout 50 redis-server --bind 127.0.0.1 --port ${port} --save ''`;
  const flags = ["--names", "db,my-api", "--url", `db=tcp://127.0.0.1:${port}`, "--then", "echo $DB_URL $MY_API_URL"];
  const { code, stdout } = await exec(group(...flags, redis, SERVER));
  const [, apiPort] = new RegExp(`\\| tcp://127.0.0.1:${port} http://127.0.0.1:(\\d+)\n`).exec(stdout);
  assert.equal(code, 0);
  for (const each of [port, Number(apiPort)]) await assertFree(each);
});

test("--then fails when a server dies during the tests, with any code, for group and for server", async () => {
  const sleeper = nap();
  for (const [exit, code] of [[0, 1], [7, 7]]) {
    const server = serverProgram(`fs.writeFileSync("pid", "" + process.pid);
      process.on("SIGUSR2", () => process.exit(${exit})); await serve(answering())`);
    const kill = "kill -USR2 $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done";
    for (const then of [kill, `${kill}; ${sleeper}`]) {
      const [cwd, otherCwd] = [folder(), folder()];
      const [asGroup, asServer] = await Promise.all([
        exec(group("--then", then, `exec ${shellQuote(server)}`), { cwd }),
        exec([...cliOf(), "server", "--then", then, ...server], { cwd: otherCwd }),
      ]);
      assert.deepEqual([asGroup.code, asServer.code], [code, code]);
      assert.match(asServer.stderr, new RegExp(`The server ended \\(exit code ${exit}\\) before --then did\n$`));
      sleeper.assertGone();
    }
  }
});

test("SIGINT stops the lines in reverse order, with exit code 130", async () => {
  const sleeper = nap();
  const host = launch(group("--names", "a,b", `${sleeper}`, `${sleeper}`));
  await sleeper.started(2);
  process.kill(host.pid, "SIGINT");
  const { code, stdout, stderr } = await host.done;
  assert.deepEqual([code, stderr, stdout.endsWith("b * stopped\na * stopped\n")], [130, "", true]);
  sleeper.assertGone();
});

test("colours follow the terminal, NO_COLOR and FORCE_COLOR, for us and for the members", async () => {
  const argv = group("--names", "a", "printf '\\033[31mred\\033[0m %s\\n' $FORCE_COLOR");
  const [coloured, plain] = ["\x1b[36ma |\x1b[0m \x1b[31mred\x1b[0m 1", "a | red "];
  const cases = [
    [true, {}, coloured],
    [true, { NO_COLOR: "1" }, plain],
    [true, { TERM: "dumb" }, plain],
    [true, { FORCE_COLOR: "0" }, `${plain}0`],
    [false, {}, plain],
    [false, { FORCE_COLOR: "1" }, coloured],
  ];
  for (const [terminal, env, expected] of cases) {
    const { stdout } = await (await start(argv, { terminal, env: { NO_COLOR: null, FORCE_COLOR: null, ...env } }))
      .wait();
    assert.equal(stdout.split(/\r?\n/)[1], expected);
  }
});

test("on a terminal, a progress bar is redrawn in its place, and gives way to another's line", async () => {
  const cwd = folder();
  const cells = "\\033[38;2;249;38;114m█\\033[0m".repeat(50);
  const bar = `printf '${cells}10%%'; ${awaiting("a")}; printf '\\r\\033[K50%%'; ${awaiting("c")}; printf '\\rdone\\n'`;
  await using host = await start(group("--names", "bar,log", bar, `${awaiting("b")}; echo hi; ${awaiting("d")}`), {
    cwd,
    terminal: true,
  });
  const screen = screenOf(host);
  const steps = {
    a: /\)\nbar \| █{50}10%$/,
    b: /\)\nbar \| 50%$/,
    c: /50%\nlog \| hi$/,
    d: /hi\nbar \| done\nbar \* exited/,
  };
  for (const [file, shown] of Object.entries(steps)) {
    await screen.waitFor(shown, { timeout: "25s" });
    fs.writeFileSync(`${cwd}/${file}`, "");
  }
  assert.equal((await host.wait()).exitCode, 0);
});
