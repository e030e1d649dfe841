// bun examples/bun-tasks.ts
import { createGroup } from "../mod.ts"; // in your project: "runleash"

const tasks: Record<string, string> = {
  lint: "echo no problems",
  test: "echo 12 passed",
  hang: "echo waiting for ever; sleep 30",
};

// Two at a time, each line behind its task's name. Ctrl-C stops them all.
await using group = createGroup({ concurrency: 2, shell: true, timeout: "1s", hostSignals: true, check: false });
await Promise.all(Object.entries(tasks).map(([name, command]) => group.run(name, command)));

const results = Object.entries(await group.wait());
const failed = results.filter(([, { ok }]) => !ok).map(([name]) => name);
console.log(`${failed.length} of ${results.length} failed: ${failed.join(", ")}`);
