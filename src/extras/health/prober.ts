import { codeOf, messageOf } from "../../core/fault.ts";
import type { System } from "../../core/system.ts";
import { isLoopback } from "./printed-ports.ts";
import type { Target } from "./targets.ts";

export interface ProbeRules {
  /** The name to ask for, where it is not the address. */
  readonly host: string | undefined;
  readonly path: string;
  readonly accept: (status: number) => boolean | Promise<boolean>;
}

interface Line {
  readonly pending: Set<AbortController>;
  startedAt: number;
}

const RETRY_MS = 15;
/** A first answer may take long, and a connection made too early may never get one. So slow probes overlap. */
const OVERLAP_MS = 250;
const MOST_PENDING = 4;

export function authority(host: string, port: number): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Probes targets again and again, without letting one that hangs hold up the others. */
export class Prober {
  /** The targets that have passed. */
  readonly passed: Target[] = [];
  /** What the most telling of the latest probes found. */
  lastOutcome: string | null = null;
  /** What a callback threw, or another error that no waiting can mend. */
  failure: { readonly thrown: unknown } | null = null;
  readonly #system: System;
  readonly #rules: ProbeRules;
  readonly #onPass: () => void;
  readonly #lines: Map<string, Line> = new Map();
  #lastConnected: string | null = null;

  constructor(system: System, rules: ProbeRules, onPass: () => void) {
    this.#system = system;
    this.#rules = rules;
    this.#onPass = onPass;
  }

  /** Starts a probe of the target, if it is time for one. */
  poke(target: Target): void {
    const key = `${target.protocol} ${authority(target.address, target.port)}`;
    const line = this.#lines.get(key) ?? { pending: new Set(), startedAt: -Infinity };
    this.#lines.set(key, line);
    const now = this.#system.clock.now();
    if (now - line.startedAt < (line.pending.size > 0 ? OVERLAP_MS : RETRY_MS)) return;
    if (line.pending.size > 0) this.#note(target, "no answer", true);
    // The oldest is the one that a slow server answers first.
    if (line.pending.size >= MOST_PENDING) [...line.pending][1]?.abort();
    const probe = new AbortController();
    line.startedAt = now;
    line.pending.add(probe);
    void this.#probe(target, probe.signal).finally(() => line.pending.delete(probe));
  }

  close(): void {
    for (const { pending } of this.#lines.values()) for (const probe of pending) probe.abort();
  }

  async #probe(target: Target, signal: AbortSignal): Promise<void> {
    const { address, port, protocol } = target;
    const { host = address, path } = this.#rules;
    // A development server's certificate is its own, and on loopback there is nobody else to be.
    const tls = protocol === "https" ? { serverName: host, verify: !isLoopback(address) } : undefined;
    const request = `GET ${path} HTTP/1.1\r\nHost: ${
      authority(host, port)
    }\r\nAccept: */*\r\nUser-Agent: runleash\r\nConnection: close\r\n\r\n`;
    let answer: string;
    try {
      answer = await this.#system.exchange({ address, port, tls }, protocol === "tcp" ? null : request, signal);
    } catch (error) {
      // A host that may not connect will not be allowed to later.
      if (/--allow-net/.test(messageOf(error))) this.failure = { thrown: error };
      const isAbsent = /^E(CONNREFUSED|ADDRNOTAVAIL|AFNOSUPPORT|NETUNREACH)$/.test(codeOf(error) ?? "");
      return this.#note(target, isAbsent ? "connection refused" : messageOf(error).split("\n")[0] ?? "", !isAbsent);
    }
    const status = Number(/^HTTP\/\d(?:\.\d)? (\d{3})\b/.exec(answer)?.[1]);
    try {
      if (protocol !== "tcp" && !(status && await this.#rules.accept(status))) {
        return this.#note(target, status ? `HTTP ${status}` : 'an answer that is not HTTP (try protocol "tcp")', true);
      }
      this.passed.push(target);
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
