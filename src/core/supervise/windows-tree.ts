import type { Containment } from "../plan/options.ts";
import { windowsTool } from "../plan/windows.ts";
import type { System } from "../system.ts";
import type { Child } from "../child.ts";
import { LoneChild } from "./tree.ts";

/** The tree on Windows, which has no signals and no groups: `taskkill` ends a live process and its descendants. */
export class WindowsTree extends LoneChild {
  override readonly canAsk: boolean = false;

  constructor(child: Child, wanted: Containment, system: System) {
    super(child, system);
    this.containment = wanted === "tree" && !system.lacks("run") ? "tree" : "process";
  }

  override async signal(): Promise<void> {
    // Once the child has exited, its pid may be someone else's.
    if (!this.child.isRunning) return;
    if (this.containment === "tree") {
      const answer = await this.system.ask([
        windowsTool("taskkill.exe", this.system),
        "/pid",
        `${this.child.pid}`,
        "/T",
        "/F",
      ]);
      if (answer !== null) return;
      this.containment = "process";
    }
    this.child.kill("SIGKILL");
  }
}
