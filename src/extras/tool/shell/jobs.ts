import type { Clock } from "../../../core/backend.ts";
import { show } from "../../../core/fault.ts";
import { Condition, ignore } from "../../../core/promises.ts";
import { onAbort } from "../../../core/supervise/cancellation.ts";
import { Timer } from "../../../core/timer.ts";
import type { Job } from "./job.ts";
import type { ShellConfig } from "./options.ts";

/** Ended jobs and logs that are remembered. Older ones go, as they do once the logs add up to this many full ones. */
const [MOST_ENDED, MOST_FULL_LOGS] = [64, 2];

/** The commands that have outlasted their calls, in bounded number and on bounded disk. */
export class Jobs {
  readonly #config: ShellConfig;
  readonly #clock: Clock;
  readonly #running: Map<string, Job> = new Map();
  /** The oldest first. */
  readonly #ended: Map<string, Job> = new Map();
  readonly #changed: Condition = new Condition();
  #calls = 0;

  constructor(config: ShellConfig, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
  }

  /**
   * Takes a place for a new command, until the returned function is called. It waits for other calls, whose commands
   * may end, and throws when jobs hold every place.
   */
  async reserve(waitMs: number, signal: AbortSignal | undefined): Promise<() => void> {
    const { maxJobs, concurrency } = this.#config;
    const isFull = (): boolean => this.#calls >= concurrency || this.#calls + this.#running.size >= maxJobs;
    if (isFull()) {
      let isOverdue = false;
      const giveUp = (): void => void (isOverdue = true, this.#changed.notify());
      const [timer, stopListening] = [
        new Timer(this.#clock, waitMs, giveUp),
        signal ? onAbort(signal, giveUp) : ignore,
      ];
      while (isFull() && this.#calls > 0 && !isOverdue && !signal?.aborted) await this.#changed.wait();
      timer.cancel();
      stopListening();
    }
    if (signal?.aborted) throw new Error("The call was cancelled, and nothing was run");
    if (this.#running.size >= maxJobs) {
      throw new Error(`Nothing was run: there can be only ${maxJobs} jobs. End one with stop_job. ${this.#list()}`);
    }
    if (isFull()) throw new Error("Nothing was run: too many calls are under way. Send the command again");
    this.#calls++;
    return () => {
      this.#calls--;
      this.#changed.notify();
    };
  }

  add(job: Job): void {
    this.#running.set(job.id, job);
    void job.ended.then(() => this.retire(job));
  }

  /** Keeps an ended command for as long as there is room. */
  retire(job: Job): void {
    this.#running.delete(job.id);
    this.#ended.set(job.id, job);
    this.#changed.notify();
    let bytes = [...this.#ended.values()].reduce((sum, { log }) => sum + (log.file ? log.size : 0), 0);
    for (const { id, log } of this.#ended.values()) {
      const isSurplus = this.#ended.size > MOST_ENDED;
      if (!isSurplus && bytes <= MOST_FULL_LOGS * this.#config.logLimit) break;
      if (isSurplus) this.#ended.delete(id);
      if (log.file) bytes -= log.size;
      log.remove();
    }
  }

  find(id: string): Job | undefined {
    return this.#running.get(id) ?? this.#ended.get(id);
  }

  whyUnknown(id: string): string {
    if (id === "") return `job_id is required. ${this.#list()}`;
    return `There is no job ${show(id)}: it ended long ago, or the id is wrong. ${this.#list()}`;
  }

  #list(): string {
    const running = [...this.#running.values()].map(({ id, title }) => `${id} (${title})`);
    return running.length > 0 ? `Running now: ${running.join(", ")}` : "None is running; start one with run_shell";
  }
}
