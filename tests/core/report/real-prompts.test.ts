import assert from "node:assert/strict";
import { run, start } from "../../../mod.ts";
import { exists, folder, read, ROOT } from "../../support/files.ts";
import { binary } from "../../support/hosts.ts";
import { assertHas, until } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

const DOWN = "\x1b[B";

/** Waits for a prompt, and makes sure that it is not answered unasked. */
async function asked(child, type, text) {
  await until(() => child.detectPrompt()?.type === type && text.test(child.detectPrompt().text), `${type} ${text}`);
  assert.equal(child.detectPrompt().safeToRespond, false);
  await assert.rejects(child.respondToPrompt({ allow: true }), /explicit answer|never answers/);
}

const answer = (child, answer) => child.respondToPrompt({ allow: true, answer });

test("dpkg, about a changed configuration file", async () => {
  const control = (version) => `Package: p\nVersion: ${version}\nArchitecture: all\nMaintainer: m\nDescription: d\n`;
  const files = (version) => ({
    [`${version}/DEBIAN/control`]: control(version),
    [`${version}/DEBIAN/conffiles`]: "/etc/p.conf\n",
    [`${version}/etc/p.conf`]: `version ${version}\n`,
  });
  const cwd = folder({
    ...files(1),
    ...files(2),
    "root/var/lib/dpkg/status": "",
    "root/var/lib/dpkg/updates/.keep": "",
  });
  const install =
    `dpkg --root=root --log=log --force-not-root --force-bad-path --refuse-confold --refuse-confdef --refuse-confnew -i`;
  const options = { cwd, shell: true, env: { LC_ALL: "C" } };
  await run(
    `rm root/var/lib/dpkg/updates/.keep; dpkg-deb -b 1 && dpkg-deb -b 2 && ${install} 1.deb && echo mine >root/etc/p.conf`,
    options,
  );
  await using child = await start(`${install} 2.deb`, options);
  await asked(child, "choice", /\(Y\/I\/N\/O\/D\/Z\) \[default=N\] \?/);
  await answer(child, "Y");
  await child.wait();
  assert.equal(read(`${cwd}/root/etc/p.conf`), "version 2\n");
});

test("git add -p", async () => {
  const options = { cwd: folder({ f: "a\n" }), shell: true, env: { LC_ALL: "C" } };
  await using child = await start("git init -q && git add f && echo b >f && git -c color.ui=always add -p", options);
  await asked(child, "choice", /Stage this hunk/);
  await answer(child, "y");
  await child.wait();
  assert.equal((await run("git show :f", options)).stdout, "b\n");
});

test("Django's collectstatic", async () => {
  const cwd = folder({
    "settings.py":
      'INSTALLED_APPS = ["django.contrib.staticfiles"]\nSTATIC_URL = "/s/"\nSTATIC_ROOT = "out"\nSTATICFILES_DIRS = ["in"]\n',
    "in/new": "",
    "out/old": "",
  });
  await using child = await start("/usr/bin/python3 -m django collectstatic --settings settings", { cwd });
  await asked(child, "confirm", /^Type 'yes' to continue, or 'no' to cancel:$/);
  await answer(child, "yes");
  await child.wait();
  assert.ok(exists(`${cwd}/out/new`));
});

test("openssl req", async () => {
  await using child = await start("openssl req -new -newkey ed25519 -nodes -keyout key", { cwd: folder() });
  for (const field of [/^Country/, /^State/, /^Locality/, /^Organization /, /^Organizational/, /^Common/, /^Email/]) {
    await asked(child, "text", field);
    await answer(child, "");
  }
  await asked(child, "password", /challenge password/);
  assertHas((await child.stop()).stall, { code: "needs-password" });
});

for (const [library, env] of [["inquirer", {}], ["prompts", {}], ["clack", {}], ["clack", { TERM: "linux" }]]) {
  const asking = (kind, message) => [binary("node"), `${ROOT}/tests/fixtures/ask.mjs`, library, kind, message];

  test(`the prompts of ${library}${env.TERM ? ", in ASCII" : ""}`, async () => {
    const cases = [
      ["text", "text", "sam", "sam"],
      ["menu", "choice", DOWN, "Green"],
      ["several", "choice", `${DOWN}${DOWN} `, ["Blue"]],
      // The yes-or-no question of inquirer is one like any other.
      ...library === "inquirer" ? [] : [["toggle", "confirm", "yes", true], ["toggle", "confirm", "n", false]],
    ];
    await Promise.all(cases.map(async ([kind, type, keys, value]) => {
      await using child = await start(asking(kind, "Which one"), { env });
      await asked(child, type, /Which one/);
      if (type === "choice") await assert.rejects(answer(child, "Green"), /takes keys/);
      await answer(child, keys);
      await until(() => assert.equal(child.detectPrompt(), null) ?? !child.running);
      assert.deepEqual(JSON.parse((await child.waitForOutput(/^got (.*)\n/m))[1]), value);
    }));
    await using child = await start(asking("password", "Your API key"), { env });
    await asked(child, "password", /Your API key/);
  });

  test(`a prompt of ${library}${env.TERM ? ", in ASCII," : ""} is named in the result of a run that is stopped at it`, async () => {
    for (const [kind, type] of [["text", "text"], ["menu", "choice"]]) {
      const child = await start(asking(kind, "Which one"), { env });
      await asked(child, type, /Which one/);
      const { prompt, stall } = await child.stop();
      assert.deepEqual([prompt?.type, stall?.code], [type, "needs-confirmation"], kind);
    }
  });
}

test("a question that inquirer wraps is read whole", async () => {
  const message = "Which directory should hold the generated files, relative to the root of the repository?";
  for (const [kind, type] of [["text", "text"], ["menu", "choice"], ["toggle", "confirm"]]) {
    await using child = await start([binary("node"), `${ROOT}/tests/fixtures/ask.mjs`, "inquirer", kind, message]);
    await until(() => child.detectPrompt()?.type === type, kind);
    assert.ok(child.detectPrompt().text.startsWith(`? ${message}`), child.detectPrompt().text);
  }
});

test("create-vite", async () => {
  const command = [binary("node"), `${ROOT}/node_modules/create-vite/index.js`, "--interactive", "--no-immediate"];
  await using child = await start(command, { cwd: folder() });
  await asked(child, "text", /^Project name:$/);
  await answer(child, "app");
  await asked(child, "choice", /^Select a framework:$/);
  assert.match((await child.stop()).stall.message, /waiting for an answer/);
});
