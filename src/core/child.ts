import type { Exit, Reaper, Signal, SpawnedProcess } from "./backend.ts";

/** A backend's process, with what the supervisor has seen of it. */
export class Child {
  readonly pid: number;
  readonly isMarked: boolean;
  readonly pipePaths: readonly string[];
  readonly reaper: Reaper | undefined;
  /** Resolves when it has exited, or its backend has lost it. */
  readonly ended: Promise<void>;
  exit: Exit | null = null;
  /** Set when the backend has lost track of it, so that it may or may not be running. */
  loss: { readonly error: unknown } | null = null;
  readonly #spawned: SpawnedProcess;

  constructor(spawned: SpawnedProcess) {
    this.pid = spawned.pid;
    this.isMarked = spawned.isMarked === true;
    this.pipePaths = spawned.pipePaths ?? [];
    this.reaper = spawned.reaper;
    this.#spawned = spawned;
    this.ended = spawned.exited.then(
      (exit) => void (this.exit = exit),
      (error: unknown) => void (this.loss = { error }),
    );
  }

  /** Until its exit is collected, its pid can be nobody else's. */
  get isRunning(): boolean {
    return this.exit === null && !this.loss;
  }

  /** Looks for an exit that its reaper has seen, and that would otherwise be heard of only later. */
  poll(): void {
    this.exit ??= this.reaper?.read()?.exit ?? null;
  }

  /** How long it has been running, as far as its backend tells. */
  ageMs(): number {
    return this.#spawned.ageMs?.() ?? 0;
  }

  kill(signal: Signal): void {
    try {
      if (!this.exit) this.#spawned.kill(signal);
    } catch {
      // It has just exited, or may not be signalled. The wait that follows tells which.
    }
  }

  unref(): void {
    this.#spawned.unref?.();
  }
}

/** How a shell reports a death by SIGPIPE. */
const SIGPIPE_EXIT_CODE = 141;

export function isBrokenPipe(exit: Exit | null | undefined): boolean {
  return exit?.signal === "SIGPIPE" || exit?.code === SIGPIPE_EXIT_CODE;
}
