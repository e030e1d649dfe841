import { textMonitor } from "../../../core/output/monitors/sinks.ts";
import type { DisableReason, OutputMonitor } from "../../../core/plan/options.ts";
import { Timer } from "../../../core/timer.ts";
import { LineComposer } from "./line-composer.ts";
import type { Printer, Speaker } from "./printer.ts";

/** A line that is unfinished for this long is shown as it stands. */
const DRAFT_MS = 300;
/** It is shown again this often while it changes: in place on a terminal, and else as another line. */
const [REDRAW_MS, REPEAT_MS] = [100, 5000];

/** A monitor that shows a member's stream as whole lines behind its name. */
export function lineMonitor(
  printer: Printer,
  name: string,
  encoding: string | undefined,
  secrets: readonly string[],
): OutputMonitor {
  const fork = (): OutputMonitor => {
    const stream = new ShownStream(printer, name, secrets);
    const decoding = textMonitor((text) => stream.write(text), { encoding });
    const disable = decoding.onDisable;
    // The monitor itself is kept, since it is known to need no copy of a chunk.
    return Object.assign(decoding, {
      onDisable(reason: DisableReason, timeMs: number): void {
        disable?.(reason, timeMs);
        stream.end();
      },
    });
  };
  return { name: "group", fork, process: () => {} };
}

class ShownStream implements Speaker {
  readonly name: string;
  readonly #printer: Printer;
  readonly #composer: LineComposer;
  #timer: Timer | null = null;
  /** The unfinished line as it was last shown. */
  #draft = "";
  /** When anything was last shown ahead of its end, since the last whole line. */
  #shownEarlyAt: number | null = null;
  #hasEnded = false;

  constructor(printer: Printer, name: string, secrets: readonly string[]) {
    this.name = name;
    this.#printer = printer;
    this.#composer = new LineComposer(printer.hasColours, secrets);
  }

  write(text: string): void | Promise<void> {
    const room = this.#show(this.#composer.write(text));
    if (!room) return this.#schedule();
    // While the member is held up, the rest of its line is waiting in the pipe.
    return room.then(() => this.#schedule());
  }

  end(): void {
    this.#hasEnded = true;
    void this.#show(this.#composer.end());
    this.#timer?.cancel();
    this.#printer.closeDraft(this);
  }

  #show(lines: string): void | Promise<void> {
    if (lines === "") return;
    this.#timer?.cancel();
    const isShown = this.#draft !== "" && !this.#printer.holdsDraftOf(this) && lines.startsWith(`${this.#draft}\n`);
    const unshown = isShown ? lines.slice(this.#draft.length + 1) : lines;
    [this.#timer, this.#draft, this.#shownEarlyAt] = [null, "", null];
    if (unshown !== "") return this.#printer.lines(this, unshown);
  }

  #schedule(): void {
    if (this.#timer || this.#hasEnded || !this.#composer.isHolding) return;
    const { clock } = this.#printer;
    const repeatsIn = this.#shownEarlyAt === null ? DRAFT_MS : this.#shownEarlyAt + REPEAT_MS - clock.now();
    const isInPlace = this.#printer.holdsDraftOf(this);
    this.#timer = new Timer(clock, isInPlace ? REDRAW_MS : Math.max(repeatsIn, REDRAW_MS), () => {
      this.#timer = null;
      if (isInPlace && !this.#printer.holdsDraftOf(this)) return this.#schedule();
      this.#showEarly();
    });
  }

  #showEarly(): void {
    const { clock } = this.#printer;
    if (this.#printer.isBehind(this)) return this.#schedule();
    const isDue = this.#shownEarlyAt === null || clock.now() - this.#shownEarlyAt >= REPEAT_MS - REDRAW_MS;
    const [rows, draft] = [isDue ? this.#composer.takeRedrawn() : "", this.#composer.draft()];
    if (rows !== "") void this.#printer.lines(this, rows);
    const isNew = draft !== "" && draft !== this.#draft;
    if (isNew) this.#printer.draft(this, this.#draft = draft);
    if (isDue && (isNew || rows !== "")) this.#shownEarlyAt = clock.now();
  }
}
