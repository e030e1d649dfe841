import { show } from "../fault.ts";

/** Milliseconds, or text with a unit: `"500ms"`, `"1.5s"`, `"2 min"`, `"1h 30m"`. */
export type Duration = number | string;

/** Bytes, or text with a unit: `"64KiB"`, `"2MB"`. */
export type Size = number | string;

const TIME_UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
];

const LONGEST_TEXT = 64;

export function parseDuration(value: unknown, name: string): number {
  return parseAmount(value, name, 'milliseconds or text with a unit, such as "30s"', (text) => {
    if (!/^(-?(\d+(\.\d*)?|\.\d+)[a-z]+)+$/.test(text)) return NaN;
    let total = 0;
    for (const [, amount, unit = ""] of text.matchAll(/(-?[\d.]+)([a-z]+)/g)) {
      if (Number(amount) < 0) return -1;
      total += Number(amount) * (TIME_UNITS.find(([names]) => names.test(unit))?.[1] ?? NaN);
    }
    // 1.1 * 1000 is not quite 1100.
    return Number(total.toPrecision(15));
  });
}

/** A duration above 0, where `Infinity` means none. */
export function parseTimeout(value: unknown, name: string): number {
  const ms = parseDuration(value, name);
  if (ms === 0) throw new RangeError(`${name} must be above 0; Infinity turns it off`);
  return ms;
}

export function parseSize(value: unknown, name: string): number {
  const bytes = parseAmount(value, name, 'bytes or text with a unit, such as "8MiB"', (text) => {
    const [, amount, prefix, decimal] = /^(-?(?:\d+(?:\.\d*)?|\.\d+))(?:([kmgt])(?:(b)|ib?)?|b|bytes?)?$/.exec(text) ??
      [];
    const scale = prefix ? (decimal ? 1000 : 1024) ** ("kmgt".indexOf(prefix) + 1) : 1;
    return Number((Number(amount) * scale).toPrecision(15));
  });
  return Math.floor(bytes);
}

/** No process fits in a page, so a smaller limit is a number whose unit was left out. */
export function parseMemoryLimit(value: unknown, name: string): number {
  const bytes = parseSize(value, name);
  if (bytes <= 4096) throw new RangeError(`${name} is too small at ${bytes} bytes; give a unit, as in "256MiB"`);
  return bytes;
}

/** The system counts CPU time in steps of 10 ms, so a smaller limit is a number whose unit was left out. */
export function parseCpuLimit(value: unknown, name: string): number {
  const ms = parseTimeout(value, name);
  if (ms <= 10) throw new RangeError(`${name} is too small at ${ms} ms; give a unit, as in "2s"`);
  return ms;
}

function parseAmount(value: unknown, name: string, expected: string, parseText: (text: string) => number): number {
  let amount = typeof value === "number" ? value : NaN;
  // "1 5s" is a slip, not fifteen seconds.
  if (typeof value === "string" && value.length <= LONGEST_TEXT && !/[\d.]\s+[\d.]/.test(value)) {
    const text = value.replace(/\s/g, "").toLowerCase();
    amount = text === "infinity" ? Infinity : parseText(text);
  }
  if (Number.isNaN(amount)) throw new TypeError(`${name} must be ${expected}; got ${show(value)}`);
  if (amount < 0) throw new RangeError(`${name} must not be negative; got ${show(value)}`);
  return amount;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  return ms % 60_000 === 0 ? `${ms / 60_000} min` : `${Math.round(ms) / 1000} s`;
}

export function formatSize(bytes: number): string {
  if (bytes > 0 && bytes % 2 ** 20 === 0) return `${bytes / 2 ** 20} MiB`;
  return bytes > 0 && bytes % 1024 === 0 ? `${bytes / 1024} KiB` : `${bytes} bytes`;
}
