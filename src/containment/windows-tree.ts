import type { Child } from "../core/child.ts";
import { windowsTool } from "../core/plan/windows.ts";
import { LoneChild } from "./lone-child.ts";
import type { OperatingSystem } from "./os.ts";
import type { Poller } from "./poller.ts";

/** The tree on Windows, which has no signals and no groups: `taskkill` ends a live process and its descendants. */
export class WindowsTree extends LoneChild {
  override readonly hasSignals: boolean = false;
  readonly #os: OperatingSystem;

  constructor(child: Child | null, poller: Poller, os: OperatingSystem, usesTaskkill: boolean) {
    super(child, poller);
    this.#os = os;
    this.containment = usesTaskkill ? "tree" : "process";
  }

  override async signal(): Promise<void> {
    // Once the child has exited, its pid may be someone else's.
    if (!this.child?.isRunning) return;
    const taskkill = [windowsTool("taskkill.exe", this.#os), "/pid", `${this.child.pid}`, "/T", "/F"];
    if (this.containment !== "process" && await this.#os.runTool(taskkill) !== null) return;
    this.containment = "process";
    this.child.kill("SIGKILL");
  }
}
