import type { ByteSource, SpawnedProcess, SpawnRequest, Stdio, StreamName } from "../backend.ts";
import { type Interruption, messageOf, quote, startFailure } from "../fault.ts";
import { copyBytes } from "../output/bytes.ts";
import { Channel, type ChannelOwner } from "../output/channel.ts";
import { DescriptorWriter } from "./descriptor-writer.ts";
import { InTurn } from "../output/observer.ts";
import type { Stretch } from "../output/store.ts";
import type { Plan } from "../plan/plan.ts";
import { defer, type Deferred } from "../promises.ts";
import type { System } from "../system.ts";
import { toSource } from "./sources.ts";
import { within } from "../timer.ts";

/** What was kept of a stream, and how much there was. */
export interface Kept extends Stretch {
  readonly bytes: number;
}

/** How a face connects a run, beyond what its plan says. */
export interface Connections {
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
export const LAST_WORDS_BYTES = 4096;
const HOST_FD = { stdout: 1, stderr: 2 } as const;

/** More than any pipe or socket holds, so that reading this much has read all that the child left in it. */
const PIPE_CAPACITY = 2 * 2 ** 20;
const TURN_MS = 2;
const QUIET_TURNS = 3;
/** Each turn reads at least 64 KiB of what is waiting. */
const MOST_TURNS = 40;

/** A run's two output streams, and the files that its three streams lead to. */
export class Plumbing {
  readonly stdout: Channel;
  readonly stderr: Channel;
  readonly #plan: Plan;
  readonly #system: System;
  readonly #owner: ChannelOwner;
  readonly #ended: Deferred = defer();
  readonly #files: Partial<Record<"stdin" | StreamName, number>> = {};
  readonly #writers: Partial<Record<StreamName, DescriptorWriter>> = {};
  #isClosed = false;

  constructor(plan: Plan, system: System, owner: ChannelOwner) {
    this.#plan = plan;
    this.#system = system;
    this.#owner = owner;
    this.stdout = new Channel("stdout", plan, owner);
    this.stderr = new Channel("stderr", plan, owner);
  }

  get hasFiles(): boolean {
    return typeof this.#plan.stdin === "object" || STREAMS.some((stream) => this.#plan[stream].file);
  }

  /** Input comes first, so that no output file is emptied for a run that cannot start. */
  async openFiles(): Promise<Interruption | null> {
    const { stdin, stdout, stderr } = this.#plan;
    const wanted = [
      typeof stdin === "object" ? { name: "stdin", path: stdin.file, mode: "read" } as const : null,
      stdout.file && { name: "stdout", path: stdout.file.path, mode: stdout.file.append ? "append" : "write" } as const,
      stderr.file && { name: "stderr", path: stderr.file.path, mode: stderr.file.append ? "append" : "write" } as const,
    ];
    for (const { name, path, mode } of wanted.filter((file) => file !== null)) {
      try {
        const fd = await this.#system.openFile(path, mode);
        if (this.#isClosed) {
          this.#system.closeFile(fd);
          break;
        }
        this.#files[name] = fd;
      } catch (error) {
        const message = `Could not open ${quote(path)} for ${name}: ${messageOf(error)}`;
        return startFailure(name === "stdin" ? "input-failed" : "output-failed", message, error);
      }
    }
    return null;
  }

  /** Decides what each of the child's streams leads to. Output comes through the host only if the host needs it. */
  route(connections: Connections): Pick<SpawnRequest, "stdin" | "stdout" | "stderr"> {
    const { stdin, mergeStderr } = this.#plan;
    const stdout = connections.stdout ?? this.#routeOutput("stdout", connections);
    const merged = stdout === "pipe" ? "stdout" : stdout === "inherit" ? { fd: HOST_FD.stdout } : stdout;
    return {
      stdin: connections.stdin ?? (typeof stdin === "object" ? { fd: this.#files.stdin as number } : stdin),
      stdout,
      stderr: mergeStderr ? merged : this.#routeOutput("stderr", connections),
    };
  }

  connect({ stdout, stderr }: Pick<SpawnedProcess, "stdout" | "stderr">, { relay }: Connections): void {
    const out = stdout ? [toSource(stdout, this.#system.soon)] : [];
    const err = stderr ? [toSource(stderr, this.#system.soon)] : [];
    if (relay) out.splice(0).forEach(relay);
    const onEnd = (): void => void (this.hasEnded && this.#ended.resolve());
    this.stdout.open(this.#plan.mergeStderr ? [...out, ...err] : out, onEnd);
    this.stderr.open(this.#plan.mergeStderr ? [] : err, onEnd);
  }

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
  async readWhatIsThere(): Promise<void> {
    if (this.hasEnded) return;
    this.overrideBackpressure();
    const received = (): number => this.stdout.received + this.stderr.received;
    for (let turn = 0, quiet = 0; quiet < QUIET_TURNS && turn < MOST_TURNS; turn++) {
      const before = received();
      if (await within(this.#system.clock, TURN_MS, this.ended)) return;
      quiet = received() === before ? quiet + 1 : 0;
    }
  }

  /** Settles when the observers of the ended streams have caught up. */
  get flushed(): Promise<unknown> | null {
    return this.stdout.flushed || this.stderr.flushed ? Promise.all([this.stdout.flushed, this.stderr.flushed]) : null;
  }

  get isWritingToFile(): boolean {
    return STREAMS.some((stream) => this.#plan[stream].file && this.#writers[stream]?.isBusy);
  }

  close(): void {
    this.#isClosed = true;
    for (const stream of STREAMS) this[stream].close("error");
    for (const name of ["stdin", ...STREAMS] as const) {
      const fd = this.#files[name];
      if (fd === undefined) continue;
      const writer = name === "stdin" ? undefined : this.#writers[name];
      // A descriptor that is closed under a write could be another file's by the time the write goes on.
      if (writer?.isBusy) void writer.idle.then(() => this.#system.closeFile(fd));
      else this.#system.closeFile(fd);
    }
  }

  /** How each stream ends just now. */
  lastWords(): Record<StreamName, Uint8Array> {
    const [stdout, stderr] = [this.stdout.store.last(LAST_WORDS_BYTES), this.stderr.store.last(LAST_WORDS_BYTES)];
    return { stdout: copyBytes(stdout), stderr: copyBytes(stderr) };
  }

  /** Unrolling a ring takes a copy, so that waits until someone looks. */
  kept(stream: StreamName): () => Kept {
    const { store } = this[stream];
    const passedOn = this.#plan[stream].keep === null ? this.#writers[stream]?.written ?? 0 : 0;
    return () => {
      const { head, tail, dropped } = store.since(0);
      return { head, tail, bytes: store.seen, dropped: dropped - passedOn };
    };
  }

  #routeOutput(stream: StreamName, { isLive = false }: Connections): Stdio {
    const plan = this.#plan;
    const route = plan[stream];
    const file = this.#files[stream];
    const isWatched = this[stream].observers.size > 0 || plan.idleTimeout !== Infinity;
    if (route.keep === null && !isWatched) {
      if (route.show) return "inherit";
      if (file === undefined && !isLive) return "ignore";
      // A job that is kept past the run must be able to go on writing its log.
      const needsHost = isLive || plan.secrets.length > 0 || route.file?.limit !== Infinity;
      const staysOpen = plan.keepLeftovers && route.file && this.#system.inspect(route.file.path)?.isFile;
      if (file !== undefined && staysOpen && !needsHost) return { fd: file };
    }
    if (route.show || file !== undefined) {
      const writer = new DescriptorWriter(file ?? HOST_FD[stream], stream, route, this.#system, this.#owner);
      this.#writers[stream] = writer;
      this[stream].observers.add(new InTurn(writer));
    }
    return "pipe";
  }
}
