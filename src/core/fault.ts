/** Stable names for what went wrong. Later releases may add to them. */
export type FaultCode =
  | "not-found"
  | "cwd-not-found"
  | "not-executable"
  | "bad-interpreter"
  | "permission-denied"
  | "arguments-too-long"
  | "out-of-resources"
  | "terminal-unavailable"
  | "limit-unavailable"
  | "spawn-failed"
  | "idle-timeout"
  | "line-too-long"
  | "output-cut"
  | "cpu-limit"
  | "memory-limit"
  | "process-limit"
  | "input-failed"
  | "input-too-large"
  | "output-failed"
  | "process-lost"
  | "tracer-failed"
  | "executable-rejected"
  | "cwd-rejected"
  | "shell-rejected"
  | "policy-rejected"
  | "batch-file"
  | "batch-argument";

/** What went wrong, where the status alone does not say. */
export interface Fault {
  /** For programs. */
  readonly code: FaultCode;
  /** For people. */
  readonly message: string;
}

/** How a run ended: by itself (`exited`, `signaled`), or the first reason that we stopped it for. */
export type Status =
  | "exited"
  | "signaled"
  | "timeout"
  | "output-limit"
  | "resource-limit"
  | "aborted"
  | "stopped"
  | "blocked"
  | "start-failed"
  | "supervision-failed";

/** A reason to end a run, or never to start it. */
export interface Interruption {
  readonly status: Exclude<Status, "exited" | "signaled">;
  readonly message: string;
  readonly code?: FaultCode;
  readonly cause?: unknown;
}

export const STOPPED: Interruption = { status: "stopped", message: "Command was stopped" };

export function startFailure(code: FaultCode, message: string, cause?: unknown): Interruption {
  return { status: "start-failed", code, message, cause };
}

export function supervisionFailure(code: FaultCode, what: string, cause: unknown): Interruption {
  return { status: "supervision-failed", code, message: `${what}: ${messageOf(cause)}`, cause };
}

/** The caller wants the call back now, so nothing may wait for a reader or a callback. */
export function isCancellation({ status }: Interruption): boolean {
  return status === "timeout" || status === "aborted" || status === "stopped";
}

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  try {
    return thrown instanceof Error ? thrown.message : String(thrown);
  } catch {
    return "an unprintable value";
  }
}

/** The system's name for an error, such as `ENOENT`. */
export function codeOf(thrown: unknown): string | undefined {
  const code = (thrown as { code?: unknown } | null)?.code;
  return typeof code === "string" ? code : undefined;
}

/** A name in an interruption's message. It stays whole until the report has masked it, since half a secret would not be. */
export function quote(name: string): string {
  return JSON.stringify(name);
}

/** A value as an error message shows it: short, on one line, and with no control character. */
export function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 200 ? `${value.slice(0, 200)}…` : value);
  if (typeof value === "function") return "a function";
  if (Array.isArray(value)) return "an array";
  if (typeof value === "bigint") return `the bigint ${value}`;
  if (value instanceof URL) return `a URL that begins with ${value.protocol}`;
  if (value instanceof Promise) return "a promise";
  if (value instanceof RegExp) return "a RegExp";
  return typeof value === "object" && value !== null ? "an object" : String(value);
}
