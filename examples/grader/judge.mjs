// Gives one submission its verdict. runleash is no sandbox: run code from strangers as another user, in a container.
import fs from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { createRunner } from "runleash";

const LANGUAGES = {
  c: { file: "main.c", build: "cc -O2 -o main main.c -lm", command: "./main" },
  python: { file: "main.py", command: "python3 main.py" },
};

const VERDICTS = {
  "cpu-limit": "time limit",
  "timeout": "time limit",
  "memory-limit": "memory limit",
  "process-limit": "process limit",
  "output-limit": "output limit",
  "exited": "crash",
  "signaled": "crash",
};

const runner = createRunner({
  inheritEnv: ["PATH", "HOME"],
  leftovers: "stop-all",
  drainTimeout: 0,
  killDelay: 0,
  check: false,
});
const words = (text) => text.trim().split(/\s+/).join(" ");

/** `id` names its folder, so that a second attempt clears away what a killed worker left. */
export async function judge(id, { language, source, input, expected, cpuMs = 1000, memoryLimit = "128MiB" }) {
  const { file, build, command } = LANGUAGES[language];
  const cwd = path.join(os.tmpdir(), `submission-${id}`);
  await fs.rm(cwd, { recursive: true, force: true });
  await fs.mkdir(cwd, 0o700);
  try {
    await fs.writeFile(path.join(cwd, file), source);
    const built = build && await runner.run(build, { cwd, timeout: "60s", memoryLimit: "1GiB", outputLimit: "64KiB" });
    if (built && !built.ok && verdictOf(built)) return { verdict: "compile error", details: built.stderr };

    // CPU time is fair on a busy machine. The far longer timeout is for a program that sleeps.
    const limits = { cpuLimit: cpuMs, timeout: 5 * cpuMs + 5000, memoryLimit, processLimit: 16, outputLimit: "1MiB" };
    const result = await runner.run(command, { cwd, input, ...limits });
    const verdict = !result.ok
      ? verdictOf(result)
      : words(result.stdout) === words(expected)
      ? "accepted"
      : "wrong answer";
    return { verdict, usage: result.usage };
  } finally {
    await fs.rm(cwd, { recursive: true, force: true });
  }
}

/** Any other ending is the machine's fault and not the submission's, so the queue is to try again. */
function verdictOf({ status, fault }) {
  const verdict = VERDICTS[fault?.code] ?? VERDICTS[status];
  if (!verdict) throw new Error(fault?.message ?? status);
  return verdict;
}
