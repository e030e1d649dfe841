// Run by `deno task test:std`, which needs JSR.
import assert from "node:assert/strict";
import { dirname, fromFileUrl, join, toFileUrl } from "@std/path";
import { mergeReadableStreams, TextLineStream, toText } from "@std/streams";
import { run, start, text } from "../../mod.ts";

const here = dirname(fromFileUrl(import.meta.url));

Deno.test("stdout composes with TextLineStream", async () => {
  await using child = await start("seq 3");
  const lines = child.stdout.pipeThrough(new TextDecoderStream()).pipeThrough(new TextLineStream());
  assert.deepEqual(await Array.fromAsync(lines), ["1", "2", "3"]);
});

Deno.test("both streams merge, and feed another command", async () => {
  await using child = await start(["sh", "-c", "echo b; echo a >&2"]);
  assert.equal(await text("sort", { input: mergeReadableStreams(child.stdout, child.stderr) }), "a\nb");
});

Deno.test("a file pipes into stdin, and toText reads stdout", async () => {
  await using child = await start("cat");
  const file = await Deno.open(join(here, "streams.ts"));
  const [, output] = await Promise.all([file.readable.pipeTo(child.stdin), toText(child.stdout)]);
  assert.equal(output, await Deno.readTextFile(join(here, "streams.ts")));
});

Deno.test("the example runs, with a file URL as cwd", async () => {
  const cwd = toFileUrl(join(here, "..", ".."));
  const flags = Deno.args;
  const { stdout } = await run([Deno.execPath(), "run", "--allow-all", ...flags, "examples/deno-streams.ts"], { cwd });
  assert.match(stdout, /^\d+:.*WITHOUT WARRANTY/);
});
