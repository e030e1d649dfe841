import type { SpawnedProcess, TerminalSize } from "../backend.ts";
import type { Interruption } from "../fault.ts";
import { terminalUnavailable } from "../plan/launch.ts";
import type { Plan } from "../plan/plan.ts";
import { defer, type Deferred, ignore } from "../promises.ts";
import type { Host } from "../system.ts";
import { within } from "../timer.ts";
import { DisplayModes } from "./display-modes.ts";
import type { Stdin } from "./stdin.ts";
import { HOST_FD, type Streams } from "./streams.ts";

const DEFAULT_SIZE: TerminalSize = { columns: 80, rows: 24 };
/** How long a host's terminal that takes no output can hold the call up. */
const UNDO_MS = 250;

/** A child's own terminal, and what joins it to the host's. */
export class Terminal {
  size: TerminalSize;
  /** Called before the program hears of a new size. */
  onResize: ((size: TerminalSize) => void) | undefined;
  readonly #plan: Plan;
  readonly #host: Host;
  readonly #stdin: Deferred<Stdin | null> = defer();
  #spawned: SpawnedProcess | undefined;
  #lastResize: Promise<unknown> = Promise.resolve();
  #displayModes: DisplayModes | undefined;
  #relay: Promise<(() => Promise<void>) | null> | undefined;

  constructor(plan: Plan, host: Host) {
    this.#plan = plan;
    this.#host = host;
    this.size = { ...DEFAULT_SIZE, ...plan.terminal };
  }

  /** Before the launch, so that the host's terminal is raw by the time that the program asks it anything. */
  async open(): Promise<Interruption | null> {
    const isInherited = this.#plan.stdin === "inherit";
    this.#relay = !isInherited ? undefined : this.#host.trees.relayInput({
      onKeys: async (chunk) => {
        const keys = new Uint8Array(chunk);
        await (await this.#stdin.promise)?.write(keys).catch(ignore);
      },
      onEnd: () => void this.#stdin.promise.then((stdin) => stdin?.close()),
      onResize: () => void this.#stdin.promise.then(() => this.#followHost()).catch(ignore),
    });
    if (isInherited && !await this.#relay) return terminalUnavailable("passing the host's stdin on needs sh and perl");
    const size = await this.#sizeOnHost();
    if (size) [this.size, this.#displayModes] = [size, new DisplayModes()];
    return null;
  }

  connect(spawned: SpawnedProcess, streams: Streams, isFedByStage: boolean): void {
    this.#spawned = spawned;
    this.#stdin.resolve(streams.stdin);
    if (this.#displayModes) streams.stdout.observe(this.#displayModes);
    if (this.#plan.stdin === "ignore" && !isFedByStage) void streams.stdin?.close();
  }

  resize(size: TerminalSize): Promise<void> {
    this.size = size;
    this.onResize?.(size);
    // Of the sizes that have queued up, only the last is set.
    const resized = this.#lastResize.then(() => this.size === size ? this.#spawned?.resize?.(size) : undefined);
    this.#lastResize = resized.catch(ignore);
    return resized;
  }

  /** Leaves the host's terminal as it was found. */
  async close(): Promise<void> {
    const { system } = this.#host;
    this.#spawned = undefined;
    this.#stdin.resolve(null);
    const undo = this.#displayModes?.undo;
    if (undo?.length) {
      const givenUp = new AbortController();
      await within(system.clock, UNDO_MS, system.writeFile(HOST_FD.stdout, undo, givenUp.signal).catch(ignore));
      givenUp.abort();
    }
    await (await this.#relay)?.();
  }

  async #followHost(): Promise<void> {
    const size = await this.#sizeOnHost();
    if (size) await this.resize(size);
  }

  /** `null` unless the output is shown on a terminal of the host's. */
  async #sizeOnHost(): Promise<TerminalSize | null> {
    const size = this.#plan.stdout.show ? await this.#host.trees.hostSize() : null;
    return size && { ...size, ...this.#plan.terminal };
  }
}
