import type { Bytes, StreamName } from "../../backend.ts";
import type { Interruption } from "../../fault.ts";
import { copyBytes } from "../bytes.ts";
import { type Batch, Feed } from "./feed.ts";
import { type BatchTaker, type LineSource, observeLines, type SourcedLine, streamsOf } from "../lines/line-batches.ts";
import type { LineRules } from "../lines/line-decoder.ts";
import { type Follower, type Replay, SLICE_BYTES } from "./replay.ts";

/** Where a reader begins: at the first byte, at the oldest whole line that is kept, or at the line now being written. */
export type From = "start" | "oldest" | "now";

function missedOutput(stream: StreamName, dropped: number): Error {
  const remedy = 'attach the reader sooner, raise outputLimit, or read lines with from: "oldest"';
  return new RangeError(`${dropped} bytes of ${stream} were dropped before this reader came: ${remedy}`);
}

function single<T>(item: T): Batch<T> {
  const batch = {
    isEmpty: false,
    take(): T {
      batch.isEmpty = true;
      return item;
    },
  };
  return batch;
}

/** A stream of the bytes from the first on. It attaches at its first read, so an untouched one holds nothing up. */
export function byteReader(replay: Replay, stream: StreamName): ReadableStream<Bytes> {
  let detach: (() => void) | undefined;
  let failure: Error | undefined;
  const feed: Feed<Bytes> = new Feed({
    begin(): void {
      const { head: backlog, dropped } = replay.store(stream).since(0);
      if (dropped > 0) {
        failure = missedOutput(stream, dropped);
        return feed.end();
      }
      const observer = {
        write: (chunk: Uint8Array) => feed.push(single(copyBytes(chunk)), chunk.length),
        end: () => feed.end(),
      };
      detach = replay.follow([{ stream, backlog, observer }]);
    },
    leave: () => detach?.(),
  });
  let isCancelled = false;
  return new ReadableStream<Bytes>({
    async pull(controller): Promise<void> {
      const step = await feed.next();
      if (failure) throw failure;
      if (isCancelled) return;
      if (step.done) controller.close();
      else controller.enqueue(step.value);
    },
    async cancel(): Promise<void> {
      isCancelled = true;
      await feed.return();
    },
  }, { highWaterMark: 0 });
}

export interface LineReaderRun {
  readonly rules: LineRules;
  interrupt(reason: Interruption): void;
  /** Settles when the run is over, and rejects if it failed. */
  finished(): Promise<unknown>;
}

/** The lines of a source. It attaches at once, so nothing is missed before the loop begins. */
export function lineReader(
  replay: Replay,
  source: LineSource,
  from: From,
  run: LineReaderRun,
): Feed<string | SourcedLine> {
  const streams = streamsOf(source);
  const kept = streams.map((stream) => ({ stream, ...replay.store(stream).since(0) }));
  const missed = from === "start" ? kept.find(({ dropped }) => dropped > 0) : undefined;
  let failure = missed && missedOutput(missed.stream, missed.dropped);
  // Once the run is over, it can no longer be the one to fail.
  const overflow = (reason: Interruption): void => {
    run.interrupt(reason);
    failure ??= new RangeError(reason.message);
  };
  let isAttaching = true;
  let open = streams.length;
  const feed = new Feed<string | SourcedLine>({
    async finish(): Promise<void> {
      if (!missed) await run.finished();
      if (failure) throw failure;
    },
    leave: () => detach(),
  });

  const followers = kept.map(({ stream, head, tail, dropped }): Follower => {
    const store = replay.store(stream);
    // From now on, the latest output is read only to find the start of the unfinished line.
    const backlog = from === "now" ? store.last(SLICE_BYTES) : dropped > 0 ? tail : head;
    let isMidLine = from === "oldest" && dropped > 0;
    const take: BatchTaker = (lines, bytes) => {
      if (isMidLine && !lines.isEmpty) {
        lines.take();
        isMidLine = false;
      }
      return from === "now" && isAttaching ? undefined : feed.push(lines, bytes);
    };
    const rules = { ...run.rules, atStart: backlog.length === store.seen };
    const lines = observeLines(stream, source, rules, take, overflow);
    const end: typeof lines.end = (reason, timeMs) => {
      void lines.end(reason, timeMs);
      if (--open === 0) feed.end();
    };
    return { stream, backlog, observer: { ...lines, end } };
  });
  const detach = replay.follow(missed ? [] : followers);
  isAttaching = false;
  if (missed) feed.end();
  return feed;
}
