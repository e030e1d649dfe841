import assert from "node:assert/strict";
import { shellTools } from "../../tool.ts";
import { folder } from "./files.ts";

/** What an agent does with the three tools. `call` takes a tool's name, its input and a context. */
export function agent(call) {
  const poll = ({ job_id }, input = {}, context = undefined) => call("poll_job", { job_id, ...input }, context);
  return {
    run: (command, input = {}, context = undefined) =>
      call("run_shell", { command, wait_seconds: 30, ...input }, context),
    poll,
    stop: ({ job_id }) => call("stop_job", { job_id }),
    /** Types, and polls until the output has matched. With no pattern, that is until the job has ended. */
    async until(job, pattern, input = undefined) {
      let answer = input === undefined ? job : await poll(job, { input });
      let { output } = answer;
      for (const giveUpAt = Date.now() + 25_000; pattern ? !pattern.test(output) : answer.status === "running";) {
        assert.ok(answer.status === "running" && Date.now() < giveUpAt, JSON.stringify({ ...answer, output }));
        answer = await poll(job, { wait_seconds: 1 });
        output += answer.output;
      }
      return { ...answer, output };
    },
  };
}

export function newShell(options = {}) {
  const cwd = options.cwd ?? folder();
  const shell = shellTools({ cwd, timeout: "50s", ...options });
  return { ...shell, cwd, ...agent((name, input, context) => shell.tools[name].execute(input, context)) };
}
