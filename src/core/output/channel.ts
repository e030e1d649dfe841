import type { ByteSource, Clock, StreamName } from "../backend.ts";
import { type Interruption, supervisionFailure } from "../fault.ts";
import type { DisableReason } from "../plan/options.ts";
import type { Plan } from "../plan/plan.ts";
import { formatSize } from "../plan/units.ts";
import { defer, type Deferred } from "../promises.ts";
import { Timer } from "../timer.ts";
import type { Observer } from "./observer.ts";
import { Masker } from "./secrets/masker.ts";
import { OutputStore } from "./store.ts";

/** What a channel needs from the run that it belongs to. */
export interface ChannelOwner {
  /** Real time. */
  readonly clock: Clock;
  elapsed(): number;
  interrupt(reason: Interruption): void;
  onOutput(bytes: number): void;
  /** The caller's own code has kept the child waiting for that long. */
  onReaderTime(ms: number): void;
  /** A reader holds the child up, until the returned function is called. */
  pauseIdle(): () => void;
}

/** A queued chunk costs memory however small it is. */
const LEAST_CHUNK_COST = 256;
/** A pause this long is the program's own, and no border between chunks. */
const QUIET_MS = 30;

/** One output stream on its way from the child: masked, kept within its limit, and shown to its observers. */
export class Channel {
  readonly store: OutputStore;
  /** Why it ended, or `null` while it may still carry something. */
  endReason: DisableReason | null = null;
  /** Settles when the pipes have ended and the observers have caught up. */
  flushed: Promise<unknown> | null = null;
  /** Bytes that came from the child, before masking. */
  received = 0;
  readonly #name: StreamName;
  readonly #owner: ChannelOwner;
  readonly #masker: Masker | null;
  readonly #killLimit: number;
  /** A pause may be that of our own writer, to a file or a stream. */
  readonly #hasWriter: boolean;
  readonly #observers: Set<Observer> = new Set();
  readonly #sources: Set<ByteSource> = new Set();
  #onEnd: (() => void) | undefined;
  #paused: Deferred | null = null;
  #slack = 0;
  readonly #splitsOnCR: boolean;
  #quietTimer: Timer | undefined;

  constructor(name: StreamName, plan: Plan, owner: ChannelOwner) {
    const { keep, overflow, file, show, isStreamed } = plan[name];
    this.#hasWriter = show || isStreamed || file !== null;
    this.#splitsOnCR = plan.splitOnCR;
    this.#name = name;
    this.#owner = owner;
    this.#masker = plan.secrets.length > 0 ? new Masker(plan.secrets, plan.encoding) : null;
    this.#killLimit = overflow === "kill" ? keep ?? Infinity : Infinity;
    this.store = new OutputStore(keep ?? 0, overflow, plan.encoding);
  }

  /** Reads the child's pipes, of which there are two where a backend cannot merge them. */
  open(sources: readonly ByteSource[], onEnd: () => void): void {
    this.#onEnd = onEnd;
    if (sources.length === 0) return this.close("eof");
    for (const source of sources) {
      this.#sources.add(source);
      source.pump((chunk) => this.#accept(chunk)).then(() => {
        this.#sources.delete(source);
        if (this.#sources.size === 0) this.close("eof");
      }, (error: unknown) => {
        if (this.endReason) return;
        this.#owner.interrupt(supervisionFailure("output-failed", `Could not read ${this.#name}`, error));
        this.close("error");
      });
    }
  }

  /** Shows the observer all that comes, until the returned function is called. */
  observe(observer: Observer): () => void {
    if (this.endReason) void observer.end(this.endReason, 0);
    else {
      this.#observers.add(observer);
      this.#quietTimer?.restart();
    }
    return () => this.#observers.delete(observer);
  }

  /** It reads no more until an observer has caught up. */
  get isPaused(): boolean {
    return this.#paused !== null;
  }

  abandon(): void {
    for (const observer of this.#observers) observer.abandon?.();
  }

  /** Reads that many more bytes whatever the observers ask. They queue what they cannot take yet. */
  overrideBackpressure(bytes: number): void {
    this.#slack += bytes;
    for (const source of this.#sources) source.expectOutput?.();
    this.#paused?.resolve();
  }

  close(reason: DisableReason): void {
    if (this.endReason) return;
    if (this.#masker) void this.#deliver(this.#masker.end());
    this.endReason = reason;
    this.#quietTimer?.cancel();
    for (const source of this.#sources) source.cancel();
    this.#paused?.resolve();
    if (this.#observers.size > 0) {
      const timeMs = this.#owner.elapsed();
      this.flushed = Promise.all([...this.#observers].map((observer) => observer.end(reason, timeMs)));
    }
    this.#onEnd?.();
  }

  #accept(chunk: Uint8Array): void | Promise<void> {
    if (this.endReason) return;
    this.received += chunk.length;
    this.#owner.onOutput(chunk.length);
    const pauses = this.#deliver(this.#masker ? this.#masker.write(chunk) : chunk);
    if (!this.endReason && (this.#splitsOnCR || this.#masker?.isHolding)) {
      (this.#quietTimer ??= new Timer(this.#owner.clock, QUIET_MS, () => this.#onQuiet())).restart();
    }
    if (!pauses) return;
    if (this.#slack <= 0) return this.#pause(pauses);
    this.#slack -= Math.max(chunk.length, LEAST_CHUNK_COST);
  }

  #onQuiet(): void {
    if (this.#paused) return;
    if (this.#masker) void this.#deliver(this.#masker.quiet());
    for (const observer of [...this.#observers]) void observer.quiet?.();
  }

  #deliver(chunk: Uint8Array): Promise<void>[] | undefined {
    if (chunk.length === 0) return;
    const wasWithinLimit = this.store.seen <= this.#killLimit;
    this.store.add(chunk);
    if (wasWithinLimit && this.store.seen > this.#killLimit) {
      const message = `Command wrote more to ${this.#name} than the outputLimit of ${formatSize(this.#killLimit)}`;
      this.#owner.interrupt({ status: "output-limit", message });
    }
    if (this.#observers.size === 0) return;
    const timeMs = this.#owner.elapsed();
    let pauses: Promise<void>[] | undefined;
    // A reader that a callback attaches just now finds this chunk in the store, and must not get it twice.
    for (const observer of [...this.#observers]) {
      const pause = observer.write(chunk, timeMs);
      if (pause) (pauses ??= []).push(pause);
    }
    this.#owner.onReaderTime(this.#owner.elapsed() - timeMs);
    return pauses;
  }

  async #pause(pauses: readonly Promise<void>[]): Promise<void> {
    const paused = this.#paused ??= defer();
    const [release, pausedAt] = [this.#owner.pauseIdle(), this.#owner.elapsed()];
    void Promise.all(pauses).then(() => paused.resolve());
    await paused.promise;
    if (this.#paused === paused) this.#paused = null;
    if (!this.endReason) this.#quietTimer?.restart();
    if (!this.#hasWriter) this.#owner.onReaderTime(this.#owner.elapsed() - pausedAt);
    release();
  }
}
