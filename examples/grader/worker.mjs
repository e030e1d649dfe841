// Start any number of these, on any number of machines: REDIS_PORT=6379 node examples/grader/worker.mjs
import { Worker } from "bullmq";
import { judge } from "./judge.mjs";
import { connection, QUEUE } from "./queue.mjs";

// When a worker dies, runleash stops its programs. Its locks run out, and BullMQ gives its submissions to another.
const worker = new Worker(QUEUE, (job) => {
  console.log(`judging ${job.name}`);
  return judge(job.id, job.data);
}, { connection, lockDuration: 4000, stalledInterval: 1000, maxStalledCount: 5 });

worker.on("error", console.error);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => worker.close());
await worker.waitUntilReady();
console.log("ready");
