import type { StreamName } from "../backend.ts";
import { quote, supervisionFailure } from "../fault.ts";
import type { Route } from "../plan/plan.ts";
import { formatSize } from "../plan/units.ts";
import type { System } from "../system.ts";
import { copyBytes } from "../output/bytes.ts";
import type { ChannelOwner } from "../output/channel.ts";
import type { Observer } from "../output/observer.ts";

/** Writes a stream to its file, or to the host's own stream of the same name. One write must settle before the next. */
export class DescriptorWriter implements Observer {
  /** Bytes that reached the descriptor. */
  written = 0;
  isBusy = false;
  /** Settles when the last write has let go of the descriptor. */
  idle: Promise<void> = Promise.resolve();
  readonly #fd: number;
  readonly #stream: StreamName;
  readonly #route: Route;
  readonly #system: System;
  readonly #owner: ChannelOwner;
  readonly #abandoned: AbortController = new AbortController();
  #isOff = false;

  constructor(fd: number, stream: StreamName, route: Route, system: System, owner: ChannelOwner) {
    this.#fd = fd;
    this.#stream = stream;
    this.#route = route;
    this.#system = system;
    this.#owner = owner;
  }

  write(chunk: Uint8Array): void | Promise<void> {
    if (this.#isOff) return;
    const { file, overflow, writeLimit: limit } = this.#route;
    const bytes = copyBytes(chunk.subarray(0, limit - this.written));
    if (bytes.length < chunk.length) {
      this.#isOff = true;
      const whose = file ? "its file's" : "the output";
      const message = `Command wrote more to ${this.#stream} than ${whose} limit of ${formatSize(limit)}`;
      if (overflow === "kill") this.#owner.interrupt({ status: "output-limit", message });
    }
    this.isBusy = true;
    return this.idle = this.#system.writeFile(this.#fd, bytes, this.#abandoned.signal).then(() => {
      this.isBusy = false;
      if (!this.#abandoned.signal.aborted) this.written += bytes.length;
    }, (error: unknown) => {
      this.isBusy = false;
      this.#isOff = true;
      const target = file ? quote(file.path) : `the host's ${this.#stream}`;
      this.#owner.interrupt(supervisionFailure("output-failed", `Could not write ${this.#stream} to ${target}`, error));
    });
  }

  end(): void {}

  abandon(): void {
    this.#isOff = true;
    this.#abandoned.abort();
  }
}
