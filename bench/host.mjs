// One measurement, in a process of its own: host.mjs <job> <who> <options as JSON>
import fs from "node:fs";
import { JOBS } from "./jobs.mjs";

const [job, who, options] = process.argv.slice(2);
const memory = (field) =>
  Number(new RegExp(`${field}:\\s*(\\d+)`).exec(fs.readFileSync("/proc/self/status", "utf8"))[1]) / 1024;

const figures = {};
Object.assign(
  figures,
  await JOBS[job](who, JSON.parse(options), async (work, times = 1) => {
    const [before, startedAt] = [memory("VmRSS"), performance.now()];
    await work();
    Object.assign(figures, {
      ms: (performance.now() - startedAt) / times,
      peakMiB: memory("VmHWM"),
      growthMiB: memory("VmHWM") - before,
    });
  }),
);
console.log(JSON.stringify(figures));
process.exit();
