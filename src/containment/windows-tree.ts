import type { Child } from "../core/child.ts";
import type { Containment } from "../core/containment.ts";
import { windowsTool } from "../core/plan/windows/launch.ts";
import { within } from "../core/timer.ts";
import { LoneChild } from "./lone-child.ts";
import type { OperatingSystem } from "./os.ts";
import type { Poller } from "./poller.ts";

/** How long the exit of a process that has been killed may take to reach us. */
const EXIT_MS = 250;

/** The tree on Windows, which has no signals and no groups: `taskkill` ends a live process and its descendants. */
export class WindowsTree extends LoneChild {
  override readonly hasSignals: boolean = false;
  readonly #os: OperatingSystem;
  #usesTaskkill: boolean;

  constructor(child: Child | null, poller: Poller, os: OperatingSystem, usesTaskkill: boolean) {
    super(child, poller);
    this.#os = os;
    this.#usesTaskkill = usesTaskkill;
    // At the host's exit, the runtime's job object ends the child alone, and its descendants can no longer be found.
    if (child && usesTaskkill) void child.ended.then(os.runAtExit(() => this.#taskkill()));
  }

  /** A descendant whose parent has ended is never found. */
  override reach(): Containment {
    return this.#usesTaskkill ? "group" : "process";
  }

  override async signal(): Promise<void> {
    const [child, taskkill, os] = [this.child, this.#taskkill(), this.#os];
    if (!child || !taskkill) return;
    // taskkill also fails when it has done its work, if a process in the tree ended by itself meanwhile.
    if (this.#usesTaskkill && (await os.runTool(taskkill) !== null || await within(os.clock, EXIT_MS, child.ended))) {
      return;
    }
    this.#usesTaskkill = false;
    child.kill("SIGKILL");
  }

  /** Once the child has exited, its pid may be someone else's. */
  #taskkill(): string[] | null {
    return this.child?.isRunning
      ? [windowsTool("taskkill.exe", this.#os), "/pid", `${this.child.pid}`, "/T", "/F"]
      : null;
  }
}
