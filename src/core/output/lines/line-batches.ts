import type { StreamName } from "../../backend.ts";
import type { Interruption } from "../../fault.ts";
import { formatSize } from "../../plan/units.ts";
import type { Batch } from "../readers/feed.ts";
import { type LineBatch, LineDecoder, type LineRules } from "./line-decoder.ts";
import type { Observer } from "../observer.ts";

/** Which output to read. `"all"` is both streams, in the order of arrival. */
export type LineSource = "stdout" | "stderr" | "all";

/** A line of `source: "all"`. */
export interface SourcedLine {
  /** The stream that it came on. */
  readonly source: StreamName;
  /** The line, without its ending. */
  readonly line: string;
}

/** What a loop over the lines of that source is given. */
export type LineOf<Source extends LineSource> = Source extends "all" ? SourcedLine : string;

export function streamsOf(source: LineSource): StreamName[] {
  return source === "all" ? ["stdout", "stderr"] : [source];
}

/** Takes the lines of one chunk, and that chunk's size. */
export type BatchTaker = (lines: Batch<string | SourcedLine>, bytes: number) => void | Promise<void>;

/** Hands on the lines of one of a source's streams, chunk by chunk. Every loop and line callback gets its lines here. */
export function observeLines(
  stream: StreamName,
  source: LineSource,
  rules: LineRules & { readonly atStart?: boolean },
  take: BatchTaker,
  interrupt: (reason: Interruption) => void,
): Observer {
  const decoder = new LineDecoder(rules, rules.atStart);
  const pass = (lines: LineBatch, bytes: number): void | Promise<void> => {
    if (decoder.overflowed) interrupt(lineTooLong(stream, rules));
    return take(source === "all" ? sourced(lines, stream) : lines, bytes);
  };
  let unfinishedBytes = 0;
  return {
    write(chunk: Uint8Array): void | Promise<void> {
      const lines = decoder.write(chunk);
      // A long line weighs as much as all the chunks that it came in.
      const bytes = unfinishedBytes + chunk.length;
      unfinishedBytes = lines.isEmpty ? bytes : 0;
      return pass(lines, bytes);
    },
    quiet: () => pass(decoder.quiet(), 0),
    end: () => pass(decoder.end(), 0),
  };
}

function sourced(lines: LineBatch, source: StreamName): Batch<SourcedLine> {
  return {
    get isEmpty(): boolean {
      return lines.isEmpty;
    },
    take: () => ({ source, line: lines.take() }),
  };
}

function lineTooLong(stream: StreamName, { lineLimit }: LineRules): Interruption {
  const message = `A line of ${stream} was longer than the lineLimit of ${formatSize(lineLimit)}`;
  return { status: "output-limit", code: "line-too-long", message };
}
