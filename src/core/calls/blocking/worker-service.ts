import { STOPPED } from "../../fault.ts";
import { copyBytes } from "../../output/bytes.ts";
import type { Observer } from "../../output/observer.ts";
import type { Hooks } from "../../output/monitors/monitors.ts";
import { Condition, ignore } from "../../promises.ts";
import { Deadlines } from "../../supervise/deadlines.ts";
import { Run } from "../../supervise/run.ts";
import type { StreamName } from "../../backend.ts";
import type { Host } from "../../system.ts";
import { LiveRuns } from "../live-runs.ts";
import type { Reply, Request, RunEvent, RunRequest } from "./worker-protocol.ts";

type Send = (reply: Reply, transfer?: ArrayBuffer[]) => void;

/** Enough chunks under way to keep both threads busy. */
const MOST_UNTAKEN = 4;

/** The worker's side of the blocking calls: the one supervisor, with its hooks sent to the blocked thread. */
export function serve(host: Host, send: Send): (request: Request) => void {
  const runs = new Map<number, ServedRun>();
  /** What closing a call's runner has to stop: the run, or later the leftovers that it has adopted. */
  const closable = new Map<number, LiveRuns>();

  async function serveRun(id: number, request: RunRequest): Promise<void> {
    const served = new ServedRun(request, host, (event, transfer) => send({ type: "event", id, event }, transfer));
    const live = new LiveRuns();
    const unlist = live.add(() => served.run.interrupt(STOPPED));
    runs.set(id, served);
    closable.set(id, live);
    await served.finished;
    runs.delete(id);
    unlist();
    const { adopted } = served.run;
    if (adopted) {
      live.adopt(adopted);
      send({ type: "adopted-gone", id, termination: await adopted.ended });
    }
    closable.delete(id);
  }

  return (request) => {
    if (request.type === "ping") return send({ type: "pong" });
    const { id } = request;
    if (request.type === "taken") return runs.get(id)?.taken();
    if (request.type === "interrupt") return runs.get(id)?.run.interrupt(request.reason);
    // The blocked thread hears of a survivor from the termination.
    if (request.type === "close") return void closable.get(id)?.close().catch(ignore);
    void serveRun(id, request.run);
  };
}

class ServedRun {
  readonly run: Run;
  readonly finished: Promise<void>;
  readonly #emit: (event: RunEvent, transfer?: ArrayBuffer[]) => void;
  #untaken = 0;
  readonly #room: Condition = new Condition();
  readonly #allTaken: Condition = new Condition();

  constructor(request: RunRequest, host: Host, emit: (event: RunEvent, transfer?: ArrayBuffer[]) => void) {
    const deadlines = new Deadlines(request.plan, undefined, host);
    const observers = (stream: StreamName): Observer[] =>
      request.observed.includes(stream) ? [this.#forward(stream)] : [];
    const hooks: Hooks = {
      observers: { stdout: observers("stdout"), stderr: observers("stderr") },
      ticks: request.periods.map((period, index) => ({ period, tick: () => this.#tick(index) })),
      started: (pid) => void (request.periods.length > 0 && emit({ type: "started", pid })),
    };
    this.#emit = emit;
    this.run = new Run(request.plan, host, deadlines);
    this.finished = this.run.supervise(request.launch, { ...hooks, input: request.input }).then((seen) => {
      deadlines.close();
      const outcome = { ...seen, stdout: seen.stdout(), stderr: seen.stderr() };
      // Without a transfer, all of a store's buffer would be copied, however little of it is in use.
      const kept = [outcome.stdout, outcome.stderr].flatMap(({ head, tail }) => [head.buffer, tail.buffer]);
      emit(
        { type: "done", outcome, hasAdopted: this.run.adopted !== null },
        [...new Set(kept)].filter((buffer) => buffer.byteLength > 0) as ArrayBuffer[],
      );
    });
  }

  taken(): void {
    if (--this.#untaken < MOST_UNTAKEN) this.#room.notify();
    if (this.#untaken === 0) this.#allTaken.notify();
  }

  #tick(index: number): void {
    // A thread that is behind is not sent a tick for each period that it missed.
    if (this.#untaken > MOST_UNTAKEN) return;
    this.#untaken++;
    this.#emit({ type: "tick", index });
  }

  #forward(stream: StreamName): Observer {
    return {
      write: (chunk, timeMs) => {
        const bytes = copyBytes(chunk);
        this.#emit({ type: "chunk", stream, bytes, timeMs }, [bytes.buffer as ArrayBuffer]);
        if (++this.#untaken >= MOST_UNTAKEN) return this.#room.wait();
      },
      quiet: () => {
        this.#emit({ type: "quiet", stream });
        this.#untaken++;
      },
      end: (reason, timeMs) => {
        this.#emit({ type: "end", stream, reason, timeMs });
        this.#untaken++;
        return this.#allTaken.wait();
      },
    };
  }
}
