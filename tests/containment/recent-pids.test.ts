import assert from "node:assert/strict";
import { canUnshare, hostProgram, said } from "../support/hosts.ts";
import { hasProc, test } from "../support/test.ts";

const inNamespace = (body) =>
  said(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; :', "sh", ...hostProgram(body)]);
const LAST_PID = "/proc/sys/kernel/ns_last_pid";
/** A job in a group of its own, which no signal to the child's group finds. */
const JOB = "set -m; sleep 40 >/dev/null 2>&1 &";

test(
  "a leftover is found when it has the pid of an earlier run's child",
  { skip: !canUnshare || !hasProc },
  async () => {
    const answer = await inNamespace(`
    for (let round = 0; round < 20; round++) await rl.run("true");
    const { pid } = await rl.run("true");
    fs.writeFileSync("${LAST_PID}", String(pid - 2));
    say((await rl.run(["bash", "-c", "${JOB}"], { drainTimeout: 20 })).leftovers);`);
    assert.equal(answer, "stopped");
  },
);

test(
  "a leftover is found when the pid counter has gone all the way round",
  { skip: !canUnshare || !hasProc },
  async () => {
    const script = `echo 20000 >${LAST_PID}; ${JOB} for i in {1..300}; do (:); done; echo $$ >${LAST_PID}`;
    assert.equal(
      await inNamespace(`say((await rl.run(["bash", "-c", "${script}"], { drainTimeout: 20 })).leftovers)`),
      "stopped",
    );
  },
);
