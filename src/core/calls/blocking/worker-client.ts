import type { Outcome, Termination } from "../../supervise/outcome.ts";
import type { System, WorkerPort } from "../../system.ts";
import type { LiveRuns } from "../live-runs.ts";
import type { Reply, Request, RunEvent, RunRequest } from "./worker-protocol.ts";

/** The worker's events about one run. A blocking call may be made inside another, so each has its own. */
export interface Inbox {
  readonly id: number;
  readonly events: RunEvent[];
  /** Set as soon as it arrives, ahead of the events that are still to be handled. */
  outcome?: Outcome<unknown>;
}

const PING_AFTER_MS = 1000;
const CLOSE_POLL_MS = 5;
/** Waits are counted rather than timed, so that a suspended machine does not look like a dead worker. */
const MOST_SILENT_WAITS = 20;

const bySystem = new WeakMap<System, WorkerClient>();

/** The blocked thread's connection to its worker. The worker starts with the first call, and never keeps the host alive. */
export class WorkerClient {
  readonly #system: System;
  readonly #port: WorkerPort;
  readonly #inboxes: Map<number, Inbox> = new Map();
  /** For each run that is live or has adopted leftovers, what takes it off its runner's list. */
  readonly #unlists: Map<number, (termination?: Termination) => void> = new Map();
  #lastId = 0;
  #failure: Error | null = null;

  private constructor(system: System) {
    this.#system = system;
    this.#port = system.startWorker();
  }

  static of(system: System): WorkerClient {
    const client = bySystem.get(system) ?? new WorkerClient(system);
    bySystem.set(system, client);
    return client;
  }

  submit(run: RunRequest, live: LiveRuns): Inbox {
    const inbox: Inbox = { id: ++this.#lastId, events: [] };
    this.#inboxes.set(inbox.id, inbox);
    this.post({ type: "run", id: inbox.id, run });
    this.#unlists.set(inbox.id, live.add(this.#close.bind(this, inbox.id)));
    return inbox;
  }

  post(request: Request): void {
    this.#port.post(request);
  }

  /** Sorts what has arrived into the inboxes, without waiting. */
  collect(): void {
    while (this.#receive(0));
  }

  /** Blocks until the inbox has an event. Throws if the worker is gone. */
  next(inbox: Inbox): RunEvent {
    for (let silentWaits = 0;;) {
      const event = inbox.events.shift();
      if (event) return event;
      if (this.#failure) throw this.#failure;
      if (this.#receive(PING_AFTER_MS)) silentWaits = 0;
      else if (++silentWaits < MOST_SILENT_WAITS) this.post({ type: "ping" });
      else this.#fail("it does not answer");
    }
  }

  /** The port raises no events, so the answer is polled for. */
  #close(id: number): void {
    const poll = (): void => {
      this.collect();
      if (this.#unlists.has(id)) this.#system.clock.schedule(poll, CLOSE_POLL_MS);
    };
    this.post({ type: "close", id });
    this.#system.soon(poll);
  }

  #unlist(id: number, termination?: Termination): void {
    this.#unlists.get(id)?.(termination);
    this.#unlists.delete(id);
  }

  #receive(waitMs: number): boolean {
    const reply = this.#port.receive(waitMs) as Reply | undefined;
    if (reply?.type === "crash") this.#fail(reply.message);
    if (reply?.type === "adopted-gone") this.#unlist(reply.id, reply.termination);
    if (reply?.type !== "event") return reply !== undefined;
    const inbox = this.#inboxes.get(reply.id);
    inbox?.events.push(reply.event);
    if (inbox && reply.event.type === "done") {
      inbox.outcome = reply.event.outcome;
      this.#inboxes.delete(inbox.id);
      if (!reply.event.hasAdopted) this.#unlist(inbox.id);
    }
    return true;
  }

  #fail(why: string): void {
    if (this.#failure) return;
    this.#failure = new Error(
      `The worker thread that serves blocking calls failed: ${why}. The asynchronous calls need none`,
    );
    this.#port.close();
    for (const id of this.#unlists.keys()) this.#unlist(id, "unconfirmed");
    bySystem.delete(this.#system);
  }
}
