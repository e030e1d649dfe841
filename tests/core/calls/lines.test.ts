import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { CommandFailedError, CommandTimeoutError, lines, linesSync, OutputLimitError } from "../../../mod.ts";
import { exists, newPath } from "../../support/files.ts";
import { inHost } from "../../support/hosts.ts";
import { assertHas, collect, failure, nap, sh } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

for (const [name, linesOf] of Object.entries({ lines, linesSync })) {
  test(`${name} gives each line without its ending, and then the result`, async () => {
    const output = linesOf(sh("printf 'a\\r\\n\\n\\342\\202'; sleep 0.1; printf '\\254'; echo e >&2"));
    assert.equal(output.result, undefined);
    assert.deepEqual(await collect(output), ["a", "", "€"]);
    assertHas(output.result, { ok: true, stdout: "a\r\n\n€", stderr: "e\n" });
    assert.deepEqual(await collect(linesOf(sh("echo o; echo e >&2"), { source: "stderr" })), ["e"]);
  });

  test(`${name} gives both streams in the order of arrival`, async () => {
    const gate = newPath();
    const seen = [];
    const script = 'echo e >&2; for i in $(seq 3000); do [ -e "$1" ] && break; sleep 0.01; done; echo o';
    for await (const line of linesOf(sh(script, gate), { source: "all" })) {
      seen.push(line);
      await collect(lines(["touch", gate]));
    }
    assert.deepEqual(seen, [{ source: "stderr", line: "e" }, { source: "stdout", line: "o" }]);
  });

  test(`${name}: leaving early stops the tree`, async () => {
    const sleeper = nap();
    const output = linesOf(sh(`setsid ${sleeper} & yes`));
    for await (const _ of output) {
      await sleeper.started();
      break;
    }
    sleeper.assertGone();
    assert.equal(output.result.status, "stopped");
  });

  test(`${name}: a failed run throws after its last line, unless it is not checked`, async () => {
    const seen = [];
    const error = await failure(async () => {
      for await (const line of linesOf(sh("echo a; echo b; exit 2"))) seen.push(line);
    });
    assert.ok(error instanceof CommandFailedError);
    assert.deepEqual([seen, await collect(linesOf(sh("echo a; exit 2"), { check: false }))], [["a", "b"], ["a"]]);
  });

  test(`${name}: outputLimit bounds the result and not the lines; lineLimit ends the run`, async () => {
    const output = linesOf("seq 100000", { outputLimit: 7 });
    assert.deepEqual([(await collect(output)).length, output.result.stdout], [100_000, "100000\n"]);
    const seen = [];
    const error = await failure(async () => {
      for await (const line of linesOf(["printf", "abc\\nabcd\\na"], { lineLimit: 3 })) seen.push(line);
    });
    assert.ok(error instanceof OutputLimitError);
    assert.deepEqual([seen, error.result.fault.code], [["abc"], "line-too-long"]);
  });

  test(`${name} keeps 64 KiB of what it hands out, unless it is asked for more or to kill`, async () => {
    const script = sh("seq 100000; seq 100000 >&2");
    const keptBy = async (options) => {
      const output = linesOf(script, options);
      await collect(output);
      assert.ok(output.result.stdout.endsWith("\n100000\n"));
      return [output.result.stdout.length, output.result.stderr.length];
    };
    const [tail, all] = [64 * 1024, 588_895];
    assert.deepEqual(await keptBy({}), [tail, all]);
    assert.deepEqual(await keptBy({ source: "stderr" }), [all, tail]);
    assert.deepEqual(await keptBy({ source: "all" }), [tail, tail]);
    assert.deepEqual(await keptBy({ outputLimit: "1MiB" }), [all, all]);
    assert.deepEqual(await keptBy({ overflow: "kill" }), [all, all]);
  });

  test(`${name}: batches hold the same lines, and end as a loop does`, async () => {
    const output = linesOf("seq 100000");
    assert.equal((await output.next()).value, "1");
    const batches = await collect(output.batches());
    assert.deepEqual(batches.flat(), Array.from({ length: 99_999 }, (_, index) => `${index + 2}`));
    assert.ok(batches.length < 10_000 && batches.every(({ length }) => length > 0));
    assert.equal(output.result.ok, true);
    assert.deepEqual(await collect(linesOf("true").batches()), []);
    assert.deepEqual(await collect(linesOf("echo a", { source: "all" }).batches()), [[{
      source: "stdout",
      line: "a",
    }]]);
    await assert.rejects(collect(linesOf(sh("echo a; exit 2")).batches()), CommandFailedError);
    const endless = linesOf("yes");
    for await (const _ of endless.batches()) break;
    assert.equal(endless.result.status, "stopped");
  });

  test(`${name}: a slow loop holds the child up, and misses nothing`, async () => {
    const finished = newPath();
    let count = 0;
    for await (const _ of linesOf(sh('seq 1000000; touch "$1"', finished), { drainTimeout: 0 })) {
      if (count++ > 0) continue;
      await sleep(300);
      assert.equal(exists(finished), false);
    }
    assert.equal(count, 1e6);
  });

  test(`${name}: a timeout ends a loop that is far behind`, async () => {
    for (const command of ["yes", "seq 2000"]) {
      const error = await failure(async () => {
        for await (const _ of linesOf(command, { timeout: 100 })) await sleep(20);
      });
      assert.ok(error instanceof CommandTimeoutError, command);
    }
  });

  test(`${name}: nothing starts until the loop does`, async () => {
    const file = newPath();
    await linesOf(["touch", file]).return();
    await collect(lines("true"));
    assert.equal(exists(file), false);
  });
}

test("overlapping calls of next are answered in order", async () => {
  const output = lines("seq 3");
  const steps = await Promise.all([1, 2, 3, 4, 5].map(() => output.next()));
  assert.deepEqual(steps.map(({ value }) => value), ["1", "2", "3", undefined, undefined]);
});

test("memory stays flat behind a slow reader, however much passes", async () => {
  const growth = await inHost(`
    const flood = sh("yes " + "x".repeat(999) + " | head -c 600000000");
    let count = 0, before = 0, peak = 0;
    for await (const line of rl.lines(flood, { outputLimit: "1MiB" })) {
      if (++count % 2000) continue;
      await new Promise((resolve) => setTimeout(resolve, count === 102_000 ? 500 : 1));
      if (count === 100_000) before = process.memoryUsage().rss;
      peak = Math.max(peak, process.memoryUsage().rss);
    }
    say(peak - before);`);
  assert.ok(growth < 150 * 2 ** 20, `grew by ${growth}`);
});

test("batches that are asked for at once come in order", async () => {
  const batches = lines("seq 30000").batches();
  const steps = await Promise.all([batches.next(), batches.next(), batches.next()]);
  const seen = steps.flatMap(({ value = [] }) => value);
  assert.deepEqual(seen, seen.map((_, index) => `${index + 1}`));
  assert.ok(seen.length >= 3);
  await batches.return();
});
