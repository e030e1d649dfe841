import type { OutputMonitor, Overflow, RunResult, StreamName } from "../../mod.ts";
import { formatSize } from "../core/plan/units.ts";
import { notice, STDERR, STDOUT, write } from "./terminal.ts";

/** Passes one stream through live and byte-exact, up to a limit. A tail can only be shown once the stream has ended. */
export class LimitedRelay {
  /** Bytes that the run must keep, for the tail. */
  readonly tailSize: number;
  readonly #stream: StreamName;
  readonly #fd: number;
  readonly #limit: number;
  readonly #kills: boolean;
  readonly #stop: (reason: unknown) => void;
  #seen = 0;

  /** `stop` is given this relay when the limit is passed, or the error when writing fails. */
  constructor(stream: StreamName, limit: number, overflow: Overflow, stop: (reason: unknown) => void) {
    this.tailSize = overflow === "tail" ? limit : overflow === "ends" ? Math.floor(limit / 2) : 0;
    this.#stream = stream;
    this.#fd = stream === "stdout" ? STDOUT : STDERR;
    this.#limit = limit;
    this.#kills = overflow === "kill";
    this.#stop = stop;
  }

  readonly monitor: OutputMonitor = {
    process: (chunk) => {
      const live = chunk.subarray(0, Math.max(0, this.#limit - this.tailSize - this.#seen));
      this.#seen += chunk.length;
      const written = live.length > 0 ? write(this.#fd, live).catch(this.#stop) : undefined;
      // What is within the limit is written first, since a stop does not wait for a slow reader.
      return this.#kills && this.#seen > this.#limit ? Promise.resolve(written).then(() => this.#stop(this)) : written;
    },
  };

  async finish(result: RunResult<Uint8Array>): Promise<void> {
    const unwritten = Math.max(0, this.#seen - (this.#limit - this.tailSize));
    const kept = result[this.#stream];
    const tail = kept.subarray(Math.max(0, kept.length - unwritten));
    // Even an empty write would wait behind one that a stalled reader has not taken.
    if (tail.length > 0) await write(this.#fd, tail);
    if (unwritten === tail.length) return;
    const outcome = this.#kills ? "the command was stopped" : `${unwritten - tail.length} bytes were dropped`;
    await notice(`${this.#stream} went past the output limit of ${formatSize(this.#limit)}, and ${outcome}`);
  }
}
