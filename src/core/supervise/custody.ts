import { MARKER } from "../plan/environment.ts";
import type { Plan } from "../plan/plan.ts";
import type { Host } from "../system.ts";
import type { Child } from "../child.ts";
import { Guardian } from "./guardian.ts";
import { noteLeader } from "./newcomers.ts";
import { LoneChild, PosixTree, type Tree } from "./tree.ts";
import { WindowsTree } from "./windows-tree.ts";

/** How one run's processes are kept hold of: by session, by mark, and by the guardian should the host die. */
export class Custody {
  /** Start the child in a session of its own. */
  readonly detached: boolean;
  readonly #plan: Plan;
  readonly #host: Host;
  /** `null` unless pids are this machine's and the host may signal them: no other pid may reach a real signal. */
  readonly #guardian: Guardian | null;
  readonly #name: string;
  readonly #mark: string | null = null;
  #tree: PosixTree | null = null;

  /** Marks the plan's environment. It comes before the launch, so a host that dies during that leaves a mark to go by. */
  constructor(plan: Plan, host: Host) {
    const { system, backend } = host;
    const posix = system.platform !== "win32";
    this.#plan = plan;
    this.#host = host;
    this.detached = posix && !(plan.stdin === "inherit" && system.stdinIsTerminal());
    this.#guardian = posix && backend.local && !system.lacks("run") ? Guardian.of(system) : null;
    this.#name = this.#guardian?.newName() ?? "";
    if (this.#guardian && plan.outerMarks !== null) {
      this.#mark = this.#guardian.markOf(this.#name);
      plan.env[MARKER] = plan.outerMarks ? `${plan.outerMarks},${this.#mark}` : this.#mark;
    }
    this.#guard(null, null);
  }

  /** Takes hold of the child. Without one, the backend has lost what it started, and only the mark can find it. */
  take(child: Child | null): Tree | null {
    const { system, backend } = this.#host;
    const wanted = this.#plan.containment;
    if (!this.#guardian) {
      if (!child) return null;
      return backend.local && system.platform === "win32"
        ? new WindowsTree(child, wanted, system)
        : new LoneChild(child, system);
    }
    // No child can have such a pid, whatever its backend says.
    if (child && !(child.pid > 1 && child.pid !== system.pid)) return new LoneChild(child, system);
    if (child) this.#guard(this.detached ? child.pid : null, child.pid);
    if (child && this.detached) noteLeader(child.pid, system);
    return this.#tree = new PosixTree(
      { child, mark: this.#mark, leadsSession: this.detached, wanted: child ? wanted : "tree" },
      system,
    );
  }

  /** The child has exited and the run goes on. Its pid may be reused now, and its group's too unless that has members. */
  outlive(): void {
    this.#guard(this.#tree?.group ?? null, null);
  }

  release(): void {
    this.#guardian?.release(this.#name);
  }

  #guard(group: number | null, pid: number | null): void {
    const { killDelay, containment } = this.#plan;
    this.#guardian?.guard(this.#name, { killDelay, containment, group, pid });
  }
}
