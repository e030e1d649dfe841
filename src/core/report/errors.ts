import type { Signal } from "../backend.ts";
import { joinPosix } from "../plan/quoting.ts";
import { endOf } from "./message.ts";
import type { AnyResult, RunResult } from "./result.ts";

/** The names of an error's classes. Copies of this module agree on it, as their classes cannot. */
const KINDS = Symbol.for("runleash.errorKinds");

/**
 * A result that is not ok. The result itself is left out when the error is logged.
 *
 * @example
 * ```ts
 * import { CommandError, run } from "runleash";
 * try {
 *   await run("git no-such-command");
 * } catch (error) {
 *   if (error instanceof CommandError) console.log(error.result.exitCode);
 * }
 * ```
 */
export class CommandError extends Error {
  /** The whole result, with the output so far. A run with `encoding: "bytes"` has bytes there, whatever this type says. */
  declare readonly result: RunResult;

  /** Makes an error for a result. */
  constructor(message: string, result: AnyResult, options?: { readonly cause?: unknown }) {
    super(message, options);
    Object.defineProperty(this, "result", { value: result });
  }

  /** `result.stdout`. */
  get stdout(): string {
    return this.result.stdout;
  }

  /** `result.stderr`. */
  get stderr(): string {
    return this.result.stderr;
  }

  /** `result.exitCode`. */
  get exitCode(): number | null {
    return this.result.exitCode;
  }

  /** `result.signal`. */
  get signal(): Signal | null {
    return this.result.signal;
  }

  /** `result.command` as one line, with POSIX quoting. */
  get command(): string {
    return joinPosix(this.result.command);
  }

  /** What `JSON.stringify` gives. It has only the end of each output, and as text, so that it suits a log. */
  toJSON(): Record<string, unknown> {
    const { name, message, result } = this;
    const { status, exitCode, signal, fault, stall, command, cwd, durationMs } = result;
    const [stdout, stderr] = [endOf(result.stdout), endOf(result.stderr)];
    return { name, message, status, exitCode, signal, fault, stall, command, cwd, durationMs, stdout, stderr };
  }

  /** Also true for an error from another copy of the library, as when ESM and CommonJS builds meet. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    const kinds = (value as Branded | null | undefined)?.[KINDS];
    if (Object.hasOwn(this.prototype, KINDS)) return kinds?.includes(this.prototype.name) ?? false;
    return Object.prototype.isPrototypeOf.call(this.prototype, value as object);
  }

  static {
    brand(this, "CommandError");
    // These can be assigned to, like any other property of an error.
    for (const name of ["stdout", "stderr", "exitCode", "signal", "command"]) {
      Object.defineProperty(this.prototype, name, {
        set(value: unknown): void {
          Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
        },
      });
    }
  }
}

interface Branded {
  readonly [KINDS]?: readonly string[];
}

/** The name is spelled out because a minifier changes the class's own. */
function brand({ prototype }: { readonly prototype: Error }, name: string): void {
  Object.defineProperties(prototype, {
    name: { value: name, writable: true, configurable: true },
    [KINDS]: { value: [name, ...(prototype as Branded)[KINDS] ?? []] },
  });
}

/** Something was still alive after SIGKILL and `killTimeout`. */
export class ProcessKillFailedError extends CommandError {
  static {
    brand(this, "ProcessKillFailedError");
  }
}

/** The input, an output file or the backend failed while the command ran. */
export class SupervisionFailedError extends CommandError {
  static {
    brand(this, "SupervisionFailedError");
  }
}

/** A policy refused the command. Nothing started. */
export class CommandBlockedError extends CommandError {
  static {
    brand(this, "CommandBlockedError");
  }
}

/** The command could not start. */
export class CommandStartError extends CommandError {
  static {
    brand(this, "CommandStartError");
  }
}

/** There is no such executable. */
export class CommandNotFoundError extends CommandStartError {
  static {
    brand(this, "CommandNotFoundError");
  }
}

/** `timeout` or `idleTimeout` passed. */
export class CommandTimeoutError extends CommandError {
  static {
    brand(this, "CommandTimeoutError");
  }
}

/** The run was cancelled. `cause` is the reason. */
export class CommandAbortedError extends CommandError {
  static {
    brand(this, "CommandAbortedError");
  }
}

/** Output went past `outputLimit`, `lineLimit` or a file's limit. */
export class OutputLimitError extends CommandError {
  static {
    brand(this, "OutputLimitError");
  }
}

/** The tree went past `cpuLimit`, `memoryLimit` or `processLimit`. */
export class ResourceLimitError extends CommandError {
  static {
    brand(this, "ResourceLimitError");
  }
}

/** The command ended with a code that is not in `okCodes`, or by a signal. */
export class CommandFailedError extends CommandError {
  static {
    brand(this, "CommandFailedError");
  }
}

/** The command succeeded, but a monitor or line callback threw. `cause` is the first thing thrown. */
export class MonitorFailedError extends CommandError {
  /** What was thrown, in the order of `result.monitorFailures`. */
  declare readonly errors: readonly unknown[];

  /** Makes an error for a result, and for what its monitors threw. */
  constructor(message: string, result: AnyResult, errors: readonly unknown[] = []) {
    super(message, result, { cause: errors[0] });
    Object.defineProperty(this, "errors", { value: errors });
  }

  static {
    brand(this, "MonitorFailedError");
  }
}
