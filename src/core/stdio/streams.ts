import type { ByteSource, SpawnedProcess, SpawnRequest, Stdio, StreamName } from "../backend.ts";
import { copyBytes } from "../output/bytes.ts";
import { Channel, type ChannelOwner } from "../output/channel.ts";
import { writeToStream } from "../output/monitors/sinks.ts";
import { type Observers, Serialized } from "../output/observer.ts";
import type { Excerpt } from "../output/store.ts";
import type { DisableReason, OutputStream } from "../plan/options.ts";
import type { Plan } from "../plan/plan.ts";
import type { CleanInput } from "../plan/settings.ts";
import { defer, type Deferred } from "../promises.ts";
import type { System } from "../system.ts";
import { within } from "../timer.ts";
import { OutputWriter, type Write } from "./output-writer.ts";
import { Redirects } from "./redirects.ts";
import { toSource } from "./sources.ts";
import { Stdin, type StdinOwner } from "./stdin.ts";

/** What was kept of a stream, and how much there was. */
export interface Captured extends Excerpt {
  readonly bytes: number;
}

/** What a call connects to a run's streams, beyond what its plan says. */
export interface Connections {
  readonly observers: Observers;
  readonly input?: CleanInput | undefined;
  /** The caller's streams, for the routes that are streamed. */
  readonly targets?: Readonly<Record<StreamName, OutputStream | undefined>>;
  /** Readers may attach later, so output that is not inherited must come through the host. */
  readonly isLive?: boolean;
  /** The ends of a pipeline's pipes. They stay the caller's to close. */
  readonly stdin?: Stdio | undefined;
  readonly stdout?: Stdio | undefined;
  /** Takes the child's stdout as it is, in place of its channel. */
  readonly relay?: ((stdout: ByteSource) => void) | undefined;
}

export const STREAMS: readonly StreamName[] = ["stdout", "stderr"];
/** Enough of the end of a stream to tell what the command was waiting for. */
export const ENDING_BYTES = 4096;
export const HOST_FD = { stdout: 1, stderr: 2 } as const;

/** More than any pipe or socket holds, so that reading this much has read all that the child left in it. */
const PIPE_CAPACITY = 2 * 2 ** 20;
const POLL_MS = 2;
const QUIET_POLLS = 3;
/** Each poll reads at least 64 KiB of what is waiting. */
const MOST_POLLS = 40;
/** How long a cancelled run waits for callbacks and monitors to catch up. */
const CATCH_UP_MS = 250;

/** A run's three standard streams, and the files that they lead to. */
export class Streams {
  readonly stdout: Channel;
  readonly stderr: Channel;
  readonly redirects: Redirects;
  /** Present once a child has a pipe for its input. */
  stdin: Stdin | null = null;
  /** The outputs that come through the host. */
  readonly seen: Set<StreamName> = new Set();
  /** The caller has closed the host's end of stdout. */
  isStdoutClosed = false;
  readonly #plan: Plan;
  readonly #system: System;
  readonly #owner: ChannelOwner & StdinOwner;
  readonly #ended: Deferred = defer();
  readonly #writers: Partial<Record<"stdin" | StreamName, OutputWriter>> = {};

  constructor(plan: Plan, system: System, owner: ChannelOwner & StdinOwner) {
    this.#plan = plan;
    this.#system = system;
    this.#owner = owner;
    this.redirects = new Redirects(plan, system);
    this.stdout = new Channel("stdout", plan, owner);
    this.stderr = new Channel("stderr", plan, owner);
  }

  observe({ observers }: Connections): void {
    for (const stream of STREAMS) for (const observer of observers[stream]) this[stream].observe(observer);
  }

  /** Decides what each of the child's streams leads to. Output comes through the host only if the host needs it. */
  route(connections: Connections): Pick<SpawnRequest, "stdin" | "stdout" | "stderr" | "inputBytes"> {
    const { stdin, mergeStderr } = this.#plan;
    const stdout = connections.stdout ?? this.#routeOutput("stdout", connections);
    if (this.#plan.terminal) return { stdin: "pipe", stdout, stderr: "stdout" };
    const merged = stdout === "pipe" ? "stdout" : stdout === "inherit" ? { fd: HOST_FD.stdout } : stdout;
    return {
      stdin: connections.stdin ?? (typeof stdin === "object" ? { fd: this.redirects.fds.stdin as number } : stdin),
      inputBytes: connections.input?.bytes,
      stdout,
      stderr: mergeStderr ? merged : this.#routeOutput("stderr", connections),
    };
  }

  connect({ stdin, stdout, stderr }: SpawnedProcess, { input, relay }: Connections): void {
    const out = stdout ? [toSource(stdout, this.#system.soon)] : [];
    const err = stderr ? [toSource(stderr, this.#system.soon)] : [];
    if (relay) out.splice(0).forEach(relay);
    const onEnd = (): void => void (this.hasEnded && this.#ended.resolve());
    this.stdout.open(this.#plan.mergeStderr ? [...out, ...err] : out, onEnd);
    this.stderr.open(this.#plan.mergeStderr ? [] : err, onEnd);
    if (out.length > 0) this.seen.add("stdout");
    if (err.length > 0 && !this.#plan.mergeStderr) this.seen.add("stderr");
    if (stdin) this.stdin = new Stdin(stdin, this.#plan.inputLimit, this.#system, this.#owner);
    if (input) void this.stdin?.feed(input);
  }

  /** From here on, a write to stdout gets SIGPIPE. */
  closeStdout(): void {
    this.isStdoutClosed ||= !this.stdout.endReason;
    this.stdout.close("eof");
  }

  /** Whether both output streams have ended. */
  get hasEnded(): boolean {
    return this.stdout.endReason !== null && this.stderr.endReason !== null;
  }

  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** From here on, no observer holds the child up before it has written a fair amount more. */
  overrideBackpressure(): void {
    for (const stream of STREAMS) this[stream].overrideBackpressure(PIPE_CAPACITY);
  }

  /** Reads what is in the pipes now, however slow the observers are, without waiting for a writer to write more. */
  async emptyPipes(): Promise<void> {
    if (this.hasEnded) return;
    this.overrideBackpressure();
    const received = (): number => this.stdout.received + this.stderr.received;
    for (let polls = 0, quiet = 0; quiet < QUIET_POLLS && polls < MOST_POLLS; polls++) {
      const before = received();
      if (await within(this.#system.clock, POLL_MS, this.ended)) return;
      quiet = received() === before ? quiet + 1 : 0;
    }
  }

  /** Closes everything, once files, callbacks and monitors have caught up. Gives `false` if it gave up on them. */
  async flush(reason: DisableReason, cancelled: Promise<void>): Promise<boolean> {
    this.stdin?.release();
    for (const stream of STREAMS) this[stream].close(reason);
    const isDelivered = !(this.stdout.flushed || this.stderr.flushed) || await this.#awaitObservers(cancelled);
    if (!isDelivered) { for (const stream of STREAMS) this[stream].abandon(); }
    this.redirects.close((name) => this.#writers[name]?.isBusy ? this.#writers[name].idle : undefined);
    return isDelivered;
  }

  /** How each stream ends just now. */
  endings(): Record<StreamName, Uint8Array> {
    const [stdout, stderr] = [this.stdout.store.last(ENDING_BYTES), this.stderr.store.last(ENDING_BYTES)];
    return { stdout: copyBytes(stdout), stderr: copyBytes(stderr) };
  }

  /** Reading a ring buffer takes a copy, so that waits until the result is asked for. */
  captured(stream: StreamName): () => Captured {
    const { store } = this[stream];
    const passedOn = this.#plan[stream].keep === null ? this.#writers[stream]?.written ?? 0 : 0;
    return () => {
      const { head, tail, dropped } = store.since(0);
      return { head, tail, bytes: store.seen, dropped: dropped - passedOn };
    };
  }

  async #awaitObservers(cancelled: Promise<void>): Promise<boolean> {
    const flushed = Promise.all([this.stdout.flushed, this.stderr.flushed]);
    await Promise.race([flushed, cancelled]);
    for (let waited = CATCH_UP_MS; !await within(this.#system.clock, CATCH_UP_MS, flushed); waited += CATCH_UP_MS) {
      // A file is ours to finish, so it gets longer than a callback that may never settle.
      const isWritingFile = STREAMS.some((stream) => this.#plan[stream].file && this.#writers[stream]?.isBusy);
      if (!isWritingFile || waited >= this.#plan.killTimeout) return false;
    }
    return true;
  }

  #routeOutput(stream: StreamName, { observers, targets, isLive = false }: Connections): Stdio {
    const plan = this.#plan;
    const route = plan[stream];
    const file = this.redirects.fds[stream];
    const target = targets?.[stream];
    const isWatched = observers[stream].length > 0 || plan.idleTimeout !== Infinity || route.writeLimit || target;
    if (route.keep === null && !isWatched && !plan.terminal) {
      if (route.show) return "inherit";
      if (file === undefined && !isLive) return "ignore";
      // A job that is kept past the run must be able to go on writing its log.
      const staysOpen = (plan.leftovers === "keep" || plan.leftovers === "adopt") && route.file &&
        this.#system.inspect(route.file.path)?.isFile;
      if (file !== undefined && staysOpen && !isLive && plan.secrets.length === 0) return { fd: file };
    }
    if (route.show || file !== undefined || target) {
      const write: Write = (bytes, signal) =>
        target ? writeToStream(target, bytes) : this.#system.writeFile(file ?? HOST_FD[stream], bytes, signal);
      const writer = this.#writers[stream] = new OutputWriter(write, stream, route, this.#owner);
      this[stream].observe(new Serialized(writer));
    }
    return "pipe";
  }
}
