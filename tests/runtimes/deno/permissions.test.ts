import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import { folder, ROOT } from "../../support/files.ts";
import { binary, exec, hostProgram, RUNTIME, said } from "../../support/hosts.ts";
import { listen } from "../../support/servers.ts";
import { test } from "../../support/test.ts";

const onDeno = { skip: RUNTIME !== "deno" };

test(
  "a scoped --allow-read serves for what it covers, and an error names the path that it does not",
  onDeno,
  async () => {
    const cwd = folder();
    const body = `
    const attempt = async (call) => { try { return await call(); } catch (error) { return error.message.split("\\n")[0]; } };
    const policy = { allow: ["echo"], cwdRoots: ["${cwd}"] };
    say([
      await attempt(() => rl.text("echo policy", { policy })),
      await attempt(() => rl.text("true", { policy })),
      await attempt(() => rl.which("echo")),
      await attempt(() => rl.textSync("echo blocking")),
      await attempt(() => rl.text("echo plain")),
    ]);`;
    const within = (...flags) =>
      said(hostProgram(body, { denoFlags: ["--allow-run", "--allow-env", ...flags] }), {
        cwd,
        env: { PATH: "/usr/bin" },
      });
    const whole = ["policy", "The policy does not allow this executable", "/usr/bin/echo", "blocking", "plain"];
    assert.deepEqual(await within("--allow-read=/"), whole);
    assert.deepEqual(await within("--allow-read", "--deny-read=/var/no-such"), whole);
    assert.deepEqual(await within(`--allow-read=/usr/bin,${cwd},${ROOT}`), whole);
    const [policy, , found, blocking, plain] = await within(`--allow-read=${cwd}`);
    for (const message of [policy, found]) assert.match(message, /without --allow-read for "\/usr\/bin\/echo"/);
    assert.match(blocking, /without --allow-read/);
    assert.equal(plain, "plain");
  },
);

test("with the source served over HTTP, blocking calls work from the cache alone", onDeno, async () => {
  const server = http.createServer(({ url }, response) =>
    response.writeHead(200, { "Content-Type": "application/typescript" }).end(fs.readFileSync(ROOT + url))
  );
  const origin = `127.0.0.1:${await listen(server)}`;
  const cwd = folder({
    "main.js": `import { textSync } from "http://${origin}/mod.ts"; console.log(textSync("echo 42"));`,
  });
  const options = {
    cwd,
    env: { ...process.env, DENO_DIR: folder(), DENO_TLS_CA_STORE: "system,mozilla", NO_PROXY: "127.0.0.1" },
  };
  const cached = await exec(
    [binary("deno"), "cache", "-q", "--no-check", `--allow-import=${origin}`, "main.js"],
    options,
  );
  await new Promise((resolve) => server.close(resolve).closeAllConnections());
  assert.equal(cached.code, 0, cached.stderr);
  assert.equal(await said([binary("deno"), "run", "-A", "--cached-only", "main.js"], options), 42);
});
