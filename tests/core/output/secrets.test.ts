import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { inspect } from "node:util";
import { commandTracer, pipeline, plainText, run, shellQuote, start, text } from "../../../mod.ts";
import { Masker, maskText } from "../../../src/core/output/secrets/masker.ts";
import { folder, newPath, read } from "../../support/files.ts";
import { exec, hostProgram } from "../../support/hosts.ts";
import { collect, failure, sh } from "../../support/processes.ts";
import { forAll } from "../../support/random.ts";
import { test } from "../../support/test.ts";

const secrets = ["FAKE123", "", undefined];
const SPLIT = "printf FAKE; sleep 0.1; echo 123";
const everythingIn = (error) =>
  [error.message, error.stack, inspect(error, { depth: 9 }), JSON.stringify(error.result)].join("\n");

test("a secret is in no message, stack, JSON or output", async () => {
  const error = await failure(run(sh(`${SPLIT}; echo "x$1" >&2; exit 1`, "FAKE123"), { secrets }));
  assert.doesNotMatch(everythingIn(error), /FAKE123/);
  assert.deepEqual([error.result.stdout, error.result.stderr, error.result.command.at(-1)], ["***\n", "x***\n", "***"]);
});

test("a secret stays out of start failures, their causes, and monitors' messages", async () => {
  const cwd = folder({ "lost": "#!/no/such/sh\n" });
  const secret = 'FAKE"\\123';
  const errors = [
    await failure(run([secret], { secrets: [secret] })),
    await failure(run(["./lost", secret], { cwd, secrets: [secret] })),
    await failure(run("true", { cwd: `/no/${secret}`, secrets: [secret] })),
  ];
  for (const error of errors) assert.doesNotMatch(everythingIn(error), /FAKE/);
  const { monitorFailures } = await run("echo", { secrets, onStdout: () => assert.fail("FAKE123"), check: false });
  assert.equal(monitorFailures[0].message, "***");
});

test("a secret that colour codes split is not joined again in a message", async () => {
  const error = await failure(run(sh("printf 'FAKE\\033[1m%s' 123 >&2; exit 1"), { secrets }));
  assert.match(error.message, /stderr:\n {2}\*\*\*$/);
});

test("files, tee and readers see masked data", async () => {
  const file = newPath();
  await run(sh(SPLIT), { secrets, stdout: { file }, leftovers: "keep" });
  assert.equal(read(file), "***\n");
  const teed = await exec(
    hostProgram(`await rl.run(sh(${JSON.stringify(SPLIT)}), { secrets: ["FAKE123"], stdout: "tee" })`),
  );
  assert.equal(teed.stdout, "***\n");
  const child = await start(sh(SPLIT), { secrets });
  const [streamed, lines] = await Promise.all([new Response(child.stdout).text(), collect(child.lines())]);
  assert.deepEqual([streamed, lines, child.read().stdout], ["***\n", ["***"], "***\n"]);
});

test("output that cannot begin a secret is not held back, and what only began like one is not lost", async () => {
  await using child = await start(sh("printf 'Continue? '; read a; printf FAKE"), { secrets });
  await child.waitForOutput("Continue? ");
  await child.write("\n");
  assert.equal((await child.wait()).stdout, "Continue? FAKE");
});

test("bytes between the stages of a pipeline are not masked", async () => {
  assert.equal((await pipeline(["echo FAKE123", "wc -c"], { secrets })).stdout.trim(), "8");
});

test("a trace is masked before it is quoted", async () => {
  const lines = [];
  const tracer = commandTracer((line) => lines.push(line), { env: ["TOKEN"] });
  await run(["true", "it's"], { cwd: "/", env: { TOKEN: "a it's b" }, secrets: ["it's"], tracer });
  assert.deepEqual(lines, ["(cd / && exec env -- 'TOKEN=a *** b' true '***')"]);
});

test("a long secret is masked before a message is shortened", async () => {
  const secret = "FAKE".repeat(300);
  assert.doesNotMatch(everythingIn(await failure(run([`curl ${secret}`], { secrets: [secret] }))), /FAKE/);
  const child = await start("true", { secrets: [secret] });
  assert.doesNotMatch((await failure(child.waitForOutput(secret))).message, /FAKE/);
});

test("a secret that was read with its line ending is masked without it", async () => {
  assert.equal((await run("echo a FAKE123 b", { secrets: ["FAKE123\r\n"] })).stdout, "a *** b\n");
});

test("a secret that went through shellQuote is masked in the command, the error and the trace", async () => {
  const traced = [];
  const options = { shell: true, secrets: ["hun'ter2"], tracer: commandTracer((line) => traced.push(line)) };
  const line = `echo ${shellQuote("hun'ter2")}; sh -c ${shellQuote(`exit 1 ${shellQuote("hun'ter2")}`)}`;
  assert.doesNotMatch(everythingIn(await failure(run(line, options))) + traced, /hun|ter2/);
});

test("a secret is masked as real programs quote, escape and encode it", async () => {
  const secret = `hun'ter "2" é/&+<\\ $x~(y)*!`;
  const python = (expression) =>
    `python3 -c 'import base64, json, os, shlex, urllib.parse as u; s = os.environ["S"]; print(${expression})'`;
  const scripts = {
    'bash -c \'printf "%q\\n" "$S"\'': "***",
    "bash -xc ': \"$S\"' 2>&1": "+ : '***'",
    "bash -c 'declare -p S'": 'declare -x S="***"',
    [python("shlex.quote(s)")]: "'***'",
    'git rev-parse --sq-quote "$S"': " '***'",
    [python("json.dumps(json.dumps(s))")]: '"\\"***\\""',
    [python("repr(s)")]: "'***'",
    [python("json.dumps(s)")]: '"***"',
    [python("json.dumps(json.dumps(s, ensure_ascii=False), ensure_ascii=False)")]: '"\\"***\\""',
    [python("u.quote(s), u.quote_plus(s)")]: "*** ***",
    [python("base64.urlsafe_b64encode(s.encode()).decode()")]: "***",
    'printf %s "$S" | base64; printf "%s\\n" "$S" | base64': "***\n***",
  };
  for (const [script, masked] of Object.entries(scripts)) {
    assert.equal(await text(sh(script), { env: { S: secret, LC_ALL: "C.UTF-8" }, secrets: [secret] }), masked, script);
  }
  const url = Object.assign(new URL("http://localhost"), { password: secret });
  const forms = [encodeURIComponent(secret), encodeURI(secret), `${new URLSearchParams({ "": secret })}`.slice(1)];
  for (const form of [...forms, url.password]) assert.equal(maskText(form, [secret]), "***", form);
});

test("property: of a secret in wrapped base64, at any offset, a few characters show at most", () =>
  forAll(500, (random) => {
    const secret = Array.from({ length: 20 + random.int(100) }, () => random.pick([..."abcXYZ019?>~_"])).join("");
    const [before, after] = ["u".repeat(random.int(70)), "v".repeat(random.int(5))];
    const encoded = Buffer.from(before + secret + after).toString("base64");
    const wrapped = encoded.replace(random.pick([/.{76}/g, /.{64}/g]), random.pick(["$&\n", "$&\r\n", "$&\n    "]));
    const masker = new Masker([secret], "utf-8");
    const parts = random.chunks(Buffer.from(wrapped), 40).map((chunk) => Buffer.from(masker.write(chunk)));
    const masked = Buffer.concat([...parts, masker.end()]).toString();
    assert.equal(masked, maskText(wrapped, [secret]));
    assert.ok(masked.replace(/[\s*]/g, "").length <= (before.length + after.length) * 4 / 3 + 8 + 5, masked);
  }));

test("each substantial line of a key is masked, however it is indented", async () => {
  const key = await text("openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256");
  const indented = await text("sed 's/^/    /'", { input: key, secrets: [key] });
  assert.deepEqual([...new Set(indented.split("\n"))], ["    ***"]);
  assert.equal(maskText(" {\n  long enough\n }", ["{\nlong enough\n}"]), " {\n  ***\n }");
});

test("the values of a key file in JSON are masked in any layout", () => {
  const key = { id: 7, token: "abcdefgh1234", nested: { pem: "first line of it\nsecond line of it\n" } };
  const file = [JSON.stringify(key, null, 2)];
  assert.equal(maskText(JSON.stringify(key), file), '{"id":7,"token":"***","nested":{"pem":"***\\n"}}');
  assert.equal(maskText(key.nested.pem.replaceAll("\n", "\n  "), file), "***\n  ***\n  ");
});

test("a secret that grep has coloured is masked, and the colours stay balanced", async () => {
  for (const pattern of ["F", "KE1", "3 b", "[A1]"]) {
    const { stdout } = await run(["grep", "--color=always", pattern], { input: "a FAKE123 b\n", secrets });
    assert.equal(plainText(stdout), "a *** b\n");
    assert.equal(stdout.split("[01;31m").length, stdout.split("[m").length);
  }
});

test("property: colour codes and chunking change nothing in what is masked", () =>
  forAll(3000, (random) => {
    const list = [`a${random.text(3, ["a", "b"])}`, `b${random.text(9, ["a", "b"])}`];
    const coloured = random.text(30, ["a", "b", "-", "a", "b", "\x1b[1;31m", "\x1b[K", "\x1b(B"]);
    const masker = new Masker(list, "utf-8");
    const parts = random.chunks(Buffer.from(coloured)).map((chunk) => Buffer.from(masker.write(chunk)));
    const masked = Buffer.concat([...parts, masker.end()]).toString();
    assert.equal(masked, maskText(coloured, list));
    assert.equal(plainText(masked), maskText(plainText(coloured), list));
    assert.equal(masked.split("\x1b").length, coloured.split("\x1b").length);
  }));

test("output that only resembles the start of another form is not held for long, and the form is still masked", async () => {
  const encoded = Buffer.from("FAKE123").toString("base64");
  await using child = await start(sh(`printf ${encoded[0]}; read a; echo ${encoded.slice(1)}`), { secrets });
  await child.waitForOutput(encoded[0]);
  await child.write("\n");
  assert.equal((await child.wait()).stdout, `${encoded[0]}***\n`);
});

test("a thousand secrets, alike or not, are each masked", async () => {
  const many = Array.from({ length: 1000 }, (_, index) => index % 2 ? `token-${index}-x` : `${index * 7919 + 1e7}z`);
  const { stdout } = await run("cat", { input: `${many.join(" ")} token-2-x`, secrets: many });
  assert.equal(stdout, `${"*** ".repeat(1000)}token-2-x`);
});
