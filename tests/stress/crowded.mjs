// The host's death on a crowded machine: crowded.mjs <the argv that runs a script on this runtime>
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const [OTHERS, DEATHS] = [1000, 100];
const [runtime, ...flags] = process.argv.slice(2);
const entry = new URL(/(bun|deno)[^/]*$/.test(runtime) ? "../../mod.ts" : "../../dist/index.js", import.meta.url);
const dir = fs.mkdtempSync(`${os.tmpdir()}/runleash-stress-`);
const child = `trap 'date +%s%3N >$1.tmp; echo bye && mv $1.tmp $1; exit' TERM
  for i in $(seq 300); do echo $i; sleep 0.1 & wait; done`;
fs.writeFileSync(
  `${dir}/host.mjs`,
  `import { run } from "${entry}";
  await run(["sh", "-c", ${JSON.stringify(child)}, "sh", process.argv[2]], { stdout: "tee", timeout: "30s" });`,
);

/** Each of the others ends when this script does, or after a minute. */
async function crowd() {
  const script = `exec 3<&0; for i in $(seq ${OTHERS / 2}); do timeout 60 cat <&3 & done; echo up; wait`;
  const others = spawn("sh", ["-c", script], { stdio: ["pipe", "pipe", "ignore"] });
  await once(others.stdout, "data");
  return () => others.stdin.end() && once(others, "close");
}

const delays = [];
for (let death = 0; death < DEATHS;) {
  const dismiss = await crowd();
  for (const last = death + 20; death < last; death++) {
    const file = `${dir}/${death}`;
    const host = spawn(runtime, [...flags, `${dir}/host.mjs`, file], { stdio: ["ignore", "pipe", "inherit"] });
    await once(host.stdout, "data");
    await sleep(death % 100);
    const killedAt = Date.now();
    host.kill("SIGKILL");
    while (!fs.existsSync(file) && Date.now() < killedAt + 2000) await sleep(10);
    if (fs.existsSync(file)) delays.push(Number(fs.readFileSync(file, "utf8")) - killedAt);
    await sleep(400);
  }
  await dismiss();
}
fs.rmSync(dir, { recursive: true });
delays.sort((a, b) => a - b);
console.log(
  `among ${OTHERS} other processes: the SIGTERM handler ran in ${delays.length} of ${DEATHS} host deaths,`,
  `after ${delays[delays.length >> 1]} ms (median) and ${delays.at(-1)} ms at most`,
);
assert.ok(delays.length >= 95);
