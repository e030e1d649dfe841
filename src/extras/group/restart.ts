import { checkFields, integer, isRecord, oneOf, wrong } from "../../core/plan/checks.ts";
import { parseDuration } from "../../core/plan/units.ts";

export interface RestartRules {
  readonly times: number;
  readonly delay: number;
  readonly on: "failure" | "always";
}

const DEFAULTS: RestartRules = { times: 5, delay: 250, on: "failure" };
const LONGEST_DELAY_MS = 10_000;
/** A member that has been ready for this long was not in a crash loop. */
const STABLE_MS = 10_000;

function checkTimes(value: unknown, name: string): number {
  return value === Infinity ? value : integer(0, Infinity)(value, name);
}

export function checkRestart(value: unknown = 0, name: string = "restart"): RestartRules {
  if (typeof value === "number") return { ...DEFAULTS, times: checkTimes(value, name) };
  if (!isRecord(value)) wrong(name, "a count, or { times, delay, on }", value);
  const checks = { times: checkTimes, delay: parseDuration, on: oneOf("failure", "always") };
  return { ...DEFAULTS, ...checkFields(checks, value, name) };
}

/** Counts one member's restarts in a row. */
export class Backoff {
  readonly rules: RestartRules;
  count = 0;
  readonly #stableMs: number;

  /** A task's count never starts over, or one that is slow to fail would be tried for ever. */
  constructor(rules: RestartRules, isTask: boolean) {
    this.rules = rules;
    this.#stableMs = isTask ? Infinity : STABLE_MS;
  }

  /** The wait before the next start, or `null` if there is to be none. */
  next(hasFailed: boolean, readyForMs: number): number | null {
    const { times, delay, on } = this.rules;
    if (readyForMs >= this.#stableMs) this.count = 0;
    if (this.count >= times || (!hasFailed && on === "failure")) return null;
    // The exponent is bounded, since 0 times Infinity is no number.
    return Math.min(delay * 2 ** Math.min(this.count++, 32), Math.max(delay, LONGEST_DELAY_MS));
  }
}
