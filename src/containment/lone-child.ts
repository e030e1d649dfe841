import type { Signal } from "../core/backend.ts";
import type { Child } from "../core/child.ts";
import type { Containment, Found, Scope, Tree } from "../core/containment.ts";
import type { Poller } from "./poller.ts";

/** A child that can be reached through its backend's handle alone. */
export class LoneChild implements Tree {
  readonly hasSignals: boolean = true;
  readonly found: readonly Found[] = [];
  protected readonly child: Child | null;
  readonly #poller: Poller;

  constructor(child: Child | null, poller: Poller) {
    this.child = child;
    this.#poller = poller;
  }

  reach(): Containment {
    return "process";
  }

  mayHaveLeftovers(): boolean {
    return false;
  }

  async scan(_scope: Scope, withinMs: number): Promise<boolean> {
    if (this.child?.exit === null && withinMs > 0) await this.#poller.next(withinMs);
    return this.child?.exit === null;
  }

  wake(): void {
    this.#poller.wake();
  }

  hangUp(): void {
    this.child?.kill("SIGHUP");
  }

  signal(signal: Signal, missedOnly?: boolean): void | Promise<void> {
    if (!missedOnly) this.child?.kill(signal);
  }
}
