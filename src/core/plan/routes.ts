import type { StreamName } from "../backend.ts";
import type { System } from "../system.ts";
import { pathsOf } from "./lookup.ts";
import type { Overflow } from "./options.ts";
import type { Settings } from "./settings.ts";
import { formatSize } from "./units.ts";

export type CallKind = "run" | "text" | "lines" | "start";

/** What a plan is for. A few defaults depend on it. */
export interface Purpose {
  readonly kind: CallKind;
  /** The call is made through a runner that its user can close. */
  readonly isClosable?: boolean;
  /** The streams that the caller gets with no result beside them, as text or as lines. */
  readonly bareStreams?: readonly StreamName[];
  /** It is a stage of a pipeline, before the last. */
  readonly feedsNextStage?: boolean;
}

export type StdinRoute = "ignore" | "inherit" | "pipe" | { readonly file: string };

/** Where one output stream goes. */
export interface Route {
  /** Bytes to keep, or `null` when the stream is not captured. */
  readonly keep: number | null;
  readonly overflow: Overflow;
  /** Show it on the host's own stream. */
  readonly show: boolean;
  readonly file: { readonly path: string; readonly append: boolean } | null;
  /** It goes to a stream of the caller's. */
  readonly isStreamed: boolean;
  /** The most to write to the file, or to show, and whether more ends the run. */
  readonly writeLimit: { readonly bytes: number; readonly kills: boolean } | null;
  /** Nothing could tell the caller that its end is missing. */
  readonly mustBeWhole: boolean;
}

const MIB = 2 ** 20;
/** Lines that a loop has been given are kept only for an error's tail. */
const KEPT_OF_LINES = 64 * 1024;
/** The longest string on the engine with the shortest ones, so that a limit means the same everywhere. */
const LONGEST_STRING = 2 ** 29 - 24;
const LARGEST_BUFFER = 2 ** 31 - 1;

export function stdinRoute(
  { stdin, input, inputLimit = Infinity }: Settings,
  kind: CallKind,
  system: System,
): StdinRoute {
  if (input) {
    if (stdin && stdin !== "pipe") throw new TypeError("Give input or stdin, not both");
    if (Number(input.bytes) > inputLimit) {
      throw new RangeError(`input is ${input.bytes} bytes, which is over the inputLimit of ${formatSize(inputLimit)}`);
    }
    return "pipe";
  }
  if (stdin === "pipe" && kind !== "start") throw new TypeError('Only start can write to stdin: "pipe"; use input');
  if (typeof stdin === "object") return { file: hostPath(stdin.file, system) };
  return stdin ?? (kind === "start" ? "pipe" : "ignore");
}

export function outputRoute(
  stream: StreamName,
  settings: Settings,
  { kind, bareStreams }: Purpose,
  system: System,
): Route {
  const target = settings[stream] ?? "capture";
  const file = typeof target === "object" && target.file !== undefined ? target : null;
  const isCopied = target === "tee" || file?.capture === true;
  // What `text` returns has no room to say that its beginning was dropped.
  const rolls = kind === "start" || kind === "lines" || (isCopied && !(kind === "text" && stream === "stdout"));
  const isBare = bareStreams?.includes(stream) ?? false;
  const kills = (settings.overflow ?? "kill") === "kill";
  return {
    keep: target === "capture" || isCopied ? bytesToKeep(stream, settings, kind, isBare) : null,
    overflow: settings.overflow ?? (rolls ? "tail" : "kill"),
    show: target === "tee" || target === "inherit",
    file: file && { path: hostPath(file.file, system), append: file.append ?? false },
    isStreamed: typeof target === "object" && !file,
    writeLimit: file?.limit === undefined ? null : { bytes: file.limit, kills },
    mustBeWhole: isBare,
  };
}

export function lineLimitOf({ lineLimit = 64 * MIB }: Settings): number {
  return atMost(lineLimit, LONGEST_STRING, "lineLimit", "a string");
}

function bytesToKeep(
  stream: StreamName,
  { outputLimit, overflow, encoding }: Settings,
  kind: CallKind,
  isBare: boolean,
): number {
  // With "kill", the limit is on what the command may write, and not only on what is kept.
  const isHandedOut = kind === "lines" && isBare && overflow !== "kill";
  const limit = outputLimit?.[stream] ?? (isHandedOut ? KEPT_OF_LINES : (kind === "start" ? 8 : 64) * MIB);
  return encoding === "bytes"
    ? atMost(limit, LARGEST_BUFFER, "outputLimit", "a buffer")
    : atMost(limit, LONGEST_STRING, "outputLimit", "a string");
}

function hostPath(file: string, system: System): string {
  const paths = pathsOf(system);
  return paths.isAbsolute(file) ? file : paths.resolve(system.cwd(), file);
}

function atMost(limit: number, most: number, name: string, holder: string): number {
  if (limit <= most) return limit;
  throw new RangeError(`${name} must be at most ${most} bytes, which is what ${holder} can hold; got ${limit}`);
}
