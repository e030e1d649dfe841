import type { StreamName } from "../../backend.ts";
import { NO_BYTES } from "../bytes.ts";
import { decode, WholeCharacters } from "../characters.ts";
import type { Observer } from "../observer.ts";
import { settledLength, stripEscapes } from "../escapes.ts";
import type { Follower, Replay } from "./replay.ts";

/** What is looked for. It keeps no state. */
export type Matcher = Pick<RegExp, "exec">;

/** How far a search has read a stream, and what it has read there and not used up. */
interface Position {
  readonly offset: number;
  readonly plain: string;
  /** Text that may be half of an escape sequence. */
  readonly unsettled: string;
}

/** A match may be this long and still be found across chunks. It also bounds the work for each chunk. */
const WINDOW = 16 * 1024;
const START: Position = { offset: 0, plain: "", unsettled: "" };

/** Finds one match after another in a live process's plain text. */
export class OutputSearch {
  readonly #replay: Replay;
  readonly #encoding: string;
  readonly #afterLastMatch: Record<StreamName, Position> = { stdout: START, stderr: START };

  constructor(replay: Replay, encoding: string) {
    this.#replay = replay;
    this.#encoding = encoding;
  }

  /** Calls back once: with the next match, or with `null` when the streams end. Gives a function that gives up. */
  find(pattern: Matcher, streams: readonly StreamName[], onDone: (match: RegExpExecArray | null) => void): () => void {
    let open = streams.length;
    const followers = streams.map((stream): Follower => {
      const last = this.#afterLastMatch[stream];
      const store = this.#replay.store(stream);
      const { head, tail, dropped } = store.since(last.offset);
      const backlog = dropped > 0 ? tail : head;
      let position = dropped > 0 ? { ...START, offset: store.seen - tail.length } : last;
      const characters = new WholeCharacters(this.#encoding);

      const search = (chunk: Uint8Array, isLast: boolean): void => {
        if (open === 0) return;
        const bytes = characters.take(chunk, isLast);
        position = advance(position, decode(bytes, this.#encoding, position.offset === 0), bytes.length);
        const match = pattern.exec(position.plain);
        if (!match) return void (position = { ...position, plain: lastLines(position.plain) });
        this.#afterLastMatch[stream] = { ...position, plain: position.plain.slice(match.index + match[0].length) };
        open = 0;
        onDone(match);
      };
      const observer: Observer = {
        write: (chunk) => search(chunk, false),
        end(): void {
          search(NO_BYTES, true);
          if (open > 0 && --open === 0) onDone(null);
        },
      };
      if (position.plain !== "") search(NO_BYTES, false);
      return { stream, backlog, observer };
    });
    return this.#replay.follow(followers);
  }
}

function advance({ offset, plain, unsettled }: Position, text: string, bytes: number): Position {
  const raw = unsettled + text;
  const settled = settledLength(raw);
  const added = stripEscapes(raw.slice(0, settled)).replaceAll("\r\n", "\n");
  const before = added.startsWith("\n") && plain.endsWith("\r") ? plain.slice(0, -1) : plain;
  return { offset: offset + bytes, plain: before + added, unsettled: raw.slice(settled) };
}

/** Cuts at the start of a line where there is one, so that `^` does not match in the middle of it. */
function lastLines(text: string): string {
  if (text.length <= 2 * WINDOW) return text;
  const lineStart = text.lastIndexOf("\n", text.length - WINDOW);
  return text.slice(lineStart > text.length - 2 * WINDOW ? lineStart : -WINDOW);
}
