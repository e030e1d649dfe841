import type { Clock, TerminalSize } from "../../backend.ts";
import type { Observer } from "../../output/observer.ts";
import type { Replay } from "../../output/readers/replay.ts";
import { ignore } from "../../promises.ts";
import type { Terminal } from "../../stdio/terminal.ts";
import type { Run } from "../../supervise/run.ts";

/** The key of a handle's method that gives its `TerminalFeed`. It is no part of the public interface. */
export const TERMINAL: unique symbol = Symbol.for("runleash.terminal");

/** What a screen needs of a process that has a terminal. It takes no stream away from the process's other readers. */
export interface TerminalFeed {
  readonly size: TerminalSize;
  readonly encoding: string;
  readonly secrets: readonly string[];
  readonly clock: Clock;
  /** Gives the output so far, as far as it is kept, and shows the observer all that comes. */
  follow(observer: Observer, onResize: (size: TerminalSize) => void): Uint8Array;
  /** Types the answer to a query, unless the host's own terminal is there to do so. */
  answer(keys: Uint8Array): Promise<void>;
}

export function terminalFeed(terminal: Terminal, { plan, host, streams }: Run, replay: Replay): TerminalFeed {
  return {
    size: terminal.size,
    encoding: plan.encoding,
    secrets: plan.secrets,
    clock: host.clock,
    follow(observer: Observer, onResize: (size: TerminalSize) => void): Uint8Array {
      const { head, tail, dropped } = replay.store("stdout").since(0);
      terminal.onResize = onResize;
      streams.stdout.observe(observer);
      return dropped > 0 ? tail : head;
    },
    async answer(keys: Uint8Array): Promise<void> {
      if (plan.stdin === "pipe") await streams.stdin?.write(keys).catch(ignore);
    },
  };
}
