// Queues a submission for each verdict, and prints them as the workers finish: node examples/grader/submit.mjs
import { randomUUID } from "node:crypto";
import { Queue, QueueEvents } from "bullmq";
import { connection, QUEUE } from "./queue.mjs";

const PROBLEM = { input: "2 40\n", expected: "42", cpuMs: 700 };
const c = (body) => ({ language: "c", source: `#include <stdio.h>\n#include <stdlib.h>\nint main(void) { ${body} }` });
const python = (source) => ({ language: "python", source });

const SUBMISSIONS = {
  "loop.c": c("for (volatile long i = 0; i < 3e10; i++);"),
  "loop.py": python("import time\nwhile time.process_time() < 40: pass"),
  "sum.c": c('int a, b; return scanf("%d %d", &a, &b) != 2 || !printf("%d\\n", a + b);'),
  "sum.py": python("print(sum(map(int, input().split())))"),
  "guess.c": c('puts("41");'),
  "guess.py": python("print(input())"),
  "hog.c": c("volatile char *all = malloc(1 << 30); for (int at = 0; at < 1 << 30; at += 4096) all[at] = 1;"),
  "hog.py": python('all = b"x" * 2**30'),
  "flood.c": c('for (int i = 0; i < 1e8; i++) puts("42");'),
  "flood.py": python('for _ in range(10**5): print("42" * 1000)'),
  "null.c": c("return *(volatile int *)0;"),
  "raise.py": python("1 / 0"),
  "typo.c": c("retrun 0;"),
};

const [queue, events] = [new Queue(QUEUE, { connection }), new QueueEvents(QUEUE, { connection })];
await events.waitUntilReady();
await Promise.all(
  Object.entries(SUBMISSIONS).map(async ([name, submission]) => {
    const job = await queue.add(name, { ...PROBLEM, ...submission }, { jobId: randomUUID(), attempts: 3 });
    const { verdict, usage } = await job.waitUntilFinished(events);
    const used = usage ? ` (${Math.ceil(usage.cpuMs)} ms, ${Math.ceil(usage.peakMemory / 2 ** 20)} MiB)` : "";
    console.log(`${name}: ${verdict}${used}`);
  }),
);
await Promise.all([queue.close(), events.close()]);
