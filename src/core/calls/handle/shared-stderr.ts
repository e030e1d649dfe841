import type { ByteSource } from "../../backend.ts";
import { Channel } from "../../output/channel.ts";
import { ignore } from "../../promises.ts";
import type { Call } from "../call.ts";
import type { Runs } from "../execute.ts";

/** The stderr of all stages of a pipeline as one stream, in the order of arrival, as a shell shows it. */
export function sharedStderr({ plan, host }: Call, { all }: Runs): Channel {
  // Each stage masks its own output, and keeps to its own limit.
  const shared = new Channel("stderr", { ...plan, secrets: [] }, {
    clock: host.system.clock,
    elapsed: () => 0,
    interrupt: ignore,
    onOutput: ignore,
    onReaderTime: ignore,
    pauseIdle: () => ignore,
  });
  const sources = all.map(({ streams }): ByteSource => ({
    pump: (write) => new Promise((resolve) => streams.stderr.observe({ write, end: () => resolve() })),
    cancel: ignore,
  }));
  shared.open(sources, ignore);
  return shared;
}
