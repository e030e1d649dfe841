import type { StreamName } from "../../backend.ts";
import { concatBytes, copyBytes } from "../bytes.ts";
import type { Channel } from "../channel.ts";
import { decode, textEncoding, wholeLength } from "../characters.ts";
import type { Observer } from "../observer.ts";
import type { OutputStore } from "../store.ts";

/** A place in both streams, as `read` gives it. */
export interface Cursor {
  /** Bytes of stdout before it. */
  readonly stdout: number;
  /** Bytes of stderr before it. */
  readonly stderr: number;
}

/** What is new since a cursor. */
export interface Reading<Output = string> {
  /** New stdout, in whole characters. */
  readonly stdout: Output;
  /** New stderr, in whole characters. */
  readonly stderr: Output;
  /** Where to read from next time. */
  readonly cursor: Cursor;
  /** Bytes since the cursor that are no longer kept. */
  readonly dropped: { readonly stdout: number; readonly stderr: number };
  /** The index in each output where those are missing, or `null` when none are. */
  readonly gapAt: { readonly stdout: number | null; readonly stderr: number | null };
}

/** An observer that joins late, and the kept bytes that it is to be shown first. They reach to the stream's present end. */
export interface Follower {
  readonly stream: StreamName;
  readonly backlog: Uint8Array;
  readonly observer: Observer;
}

/** Beyond this many turns between the streams, the order of the oldest is forgotten. */
const MOST_TURNS = 2 ** 16;
export const SLICE_BYTES = 64 * 1024;

/** A live process's output as its readers see it: what was kept, and then what comes. */
export class Replay {
  readonly #channels: Readonly<Record<StreamName, Channel>>;
  readonly #encoding: string;
  /** Who wrote when: each turn is one stream's, up to an offset. */
  #turns: { readonly stream: StreamName; upTo: number }[] = [];

  constructor(channels: Readonly<Record<StreamName, Channel>>, encoding: string) {
    this.#channels = channels;
    this.#encoding = encoding;
    for (const stream of ["stdout", "stderr"] as const) {
      channels[stream].observe({ write: () => this.#noteTurn(stream), end: () => {} });
    }
  }

  /** How much each stream has carried so far. */
  get end(): Cursor {
    return { stdout: this.store("stdout").seen, stderr: this.store("stderr").seen };
  }

  store(stream: StreamName): OutputStore {
    return this.#channels[stream].store;
  }

  /** The stream that wrote last comes first. */
  get byRecency(): StreamName[] {
    return this.#turns.at(-1)?.stream === "stdout" ? ["stdout", "stderr"] : ["stderr", "stdout"];
  }

  /** The end of a stream as text, from that many bytes at most. */
  lastText(stream: StreamName, bytes: number): string {
    return decode(this.store(stream).last(bytes), textEncoding(this.#encoding), true);
  }

  read(from: Cursor): Reading<string | Uint8Array> {
    const [stdout, stderr] = [this.#readOne("stdout", from.stdout), this.#readOne("stderr", from.stderr)];
    return {
      stdout: stdout.data,
      stderr: stderr.data,
      cursor: { stdout: stdout.next, stderr: stderr.next },
      dropped: { stdout: stdout.dropped, stderr: stderr.dropped },
      gapAt: { stdout: stdout.dropped > 0 ? stdout.gapAt : null, stderr: stderr.dropped > 0 ? stderr.gapAt : null },
    };
  }

  /** Shows each follower its backlog, in the order of arrival, and attaches it. Gives a function that detaches all. */
  follow(followers: readonly Follower[]): () => void {
    const shown = followers.map(() => 0);
    const show = (index: number, upTo: number): void => {
      const { stream, backlog, observer } = followers[index] as Follower;
      const end = backlog.length - Math.max(0, this.store(stream).seen - upTo);
      for (let at = shown[index] as number; at < end; at = shown[index] = Math.min(at + SLICE_BYTES, end)) {
        void observer.write(backlog.subarray(at, Math.min(at + SLICE_BYTES, end)), 0);
      }
    };
    if (followers.length > 1) {
      for (const { stream, upTo } of this.#turns) show(followers.findIndex((each) => each.stream === stream), upTo);
    }
    const detachers = followers.map(({ stream, observer }, index) => {
      show(index, Infinity);
      return this.#channels[stream].observe(observer);
    });
    return () => detachers.forEach((detach) => detach());
  }

  #noteTurn(stream: StreamName): void {
    const upTo = this.store(stream).seen;
    const last = this.#turns.at(-1);
    if (last?.stream === stream) last.upTo = upTo;
    else if (this.#turns.push({ stream, upTo }) > 2 * MOST_TURNS) this.#turns = this.#turns.slice(MOST_TURNS);
  }

  #readOne(
    stream: StreamName,
    offset: number,
  ): { data: string | Uint8Array } & Record<"next" | "dropped" | "gapAt", number> {
    const { store, endReason } = this.#channels[stream];
    if (offset > store.seen) throw new RangeError(`cursor.${stream} is past the end of this process's output`);
    const { head, tail, dropped } = store.since(offset);
    if (this.#encoding === "bytes") {
      return { data: copyBytes(concatBytes(head, tail)), next: store.seen, dropped, gapAt: head.length };
    }
    const [before, newest] = dropped > 0 ? [head, tail] : [tail, head];
    const whole = endReason ? newest.length : wholeLength(newest, this.#encoding);
    const start = decode(before, this.#encoding, offset === 0);
    const data = start + decode(newest.subarray(0, whole), this.#encoding, offset === 0 && dropped === 0);
    return { data, next: store.seen - (newest.length - whole), dropped, gapAt: start.length };
  }
}
