// bun examples/bun-tasks.ts
import { createRunner } from "../mod.ts"; // in your project: "runleash"

const tasks: Record<string, string> = {
  lint: "echo no problems",
  test: "echo 12 passed",
  hang: "echo waiting for ever; sleep 30",
};

// Two at a time. Ctrl-C stops them all, and still lets the summary print.
const runner = createRunner({ concurrency: 2, shell: true, timeout: "1s", hostSignals: true, check: false });

await Promise.all(
  Object.entries(tasks).map(async ([name, command]) => {
    const { ok, status } = await runner.run(command, { onStdout: (line) => console.log(`[${name}] ${line}`) });
    console.log(`${name}: ${ok ? "ok" : status}`);
  }),
);
