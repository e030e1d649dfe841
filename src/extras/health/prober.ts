import type { Clock } from "../../core/backend.ts";
import { messageOf } from "../../core/fault.ts";
import { type Answer, authority, isRefusal, probe } from "./request.ts";
import type { Target } from "./targets.ts";

export interface ProbeRules {
  /** The name to ask for, where it is not the address. */
  readonly host: string | undefined;
  readonly path: string;
  readonly accept: (status: number) => boolean | Promise<boolean>;
}

/** A probe that has passed. */
export type Pass = Target & Answer;

interface Attempts {
  /** The pause between probes. */
  retryMs: number;
  readonly pending: Set<AbortController>;
  startedAt: number;
}

const RETRY_MS = 15;
/** A first answer may take long, and a connection made too early may never get one. So slow probes overlap. */
const OVERLAP_MS = 250;
const MOST_PENDING = 4;
/** For a port that has passed, and only waits to see whether a better one comes. Each probe is a line in its log. */
const RECHECK_MS = 250;

/** Probes targets again and again, without letting one that hangs hold up the others. */
export class Prober {
  readonly passed: Pass[] = [];
  /** What the most telling of the latest probes found. */
  lastOutcome: string | null = null;
  /** What a callback threw, or another error that no waiting can mend. */
  failure: { readonly thrown: unknown } | null = null;
  readonly #clock: Clock;
  readonly #rules: ProbeRules;
  readonly #onPass: () => void;
  readonly #attempts: Map<string, Attempts> = new Map();
  #lastConnected: string | null = null;

  constructor(clock: Clock, rules: ProbeRules, onPass: () => void) {
    this.#clock = clock;
    this.#rules = rules;
    this.#onPass = onPass;
  }

  /** Starts a probe of the target, if it is time for one. */
  probeIfDue(target: Target): void {
    const key = `${target.protocol} ${target.source} ${authority(target.address, target.port)}`;
    const attempts = this.#attempts.get(key) ?? { retryMs: RETRY_MS, pending: new Set(), startedAt: -Infinity };
    this.#attempts.set(key, attempts);
    const now = this.#clock.now();
    if (now - attempts.startedAt < (attempts.pending.size > 0 ? OVERLAP_MS : attempts.retryMs)) return;
    if (attempts.pending.size > 0) this.#note(target, "no answer", true);
    // The oldest is the one that a slow server answers first.
    if (attempts.pending.size >= MOST_PENDING) [...attempts.pending][1]?.abort();
    const controller = new AbortController();
    attempts.startedAt = now;
    attempts.pending.add(controller);
    void this.#probe(target, attempts, controller.signal).finally(() => attempts.pending.delete(controller));
  }

  close(): void {
    for (const { pending } of this.#attempts.values()) for (const each of pending) each.abort();
  }

  async #probe(target: Target, attempts: Attempts, signal: AbortSignal): Promise<void> {
    const { host = target.address, path } = this.#rules;
    let answer: Answer;
    try {
      answer = await probe(target, host, path, signal);
    } catch (error) {
      if (signal.aborted) return;
      // A host that may not connect will not be allowed to later.
      if (/--allow-net/.test(messageOf(error))) this.failure = { thrown: error };
      if (isRefusal(error)) return this.#note(target, "connection refused", false);
      return this.#note(target, messageOf(error).split("\n")[0] ?? "", true);
    }
    try {
      if (target.protocol !== "tcp" && !await this.#rules.accept(answer.status)) {
        return this.#note(target, `HTTP ${answer.status}`, true);
      }
      this.passed.push({ ...target, ...answer });
      if (target.source === "socket") attempts.retryMs = RECHECK_MS;
    } catch (thrown) {
      this.failure = { thrown };
    }
    this.#onPass();
  }

  /** A refusal on one address must not hide what another has answered. */
  #note({ address, port }: Target, outcome: string, connected: boolean): void {
    const where = authority(address, port);
    if (!connected && this.#lastConnected !== null && this.#lastConnected !== where) return;
    if (connected) this.#lastConnected = where;
    this.lastOutcome = `${outcome} from ${where}`;
  }
}
