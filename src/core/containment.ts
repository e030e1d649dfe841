import type { Signal, SpawnRequest } from "./backend.ts";
import type { Child } from "./child.ts";

/** How far a stop reaches: every descendant, the process group, or the child alone. */
export type Containment = "tree" | "group" | "process";

/** Everything within reach, or only what a natural exit left behind. A daemon in its own session is no leftover. */
export type Scope = "all" | "leftovers";

/** The core's only way to find and signal processes. `src/containment/` implements it for each system. */
export interface ProcessTrees {
  /** Called before the spawn, so that a host which dies during it still leaves nothing running. */
  prepare(rules: TreeRules, isLocal: boolean): PendingTree;
}

/** The part of a plan that says how its processes are held. */
export interface TreeRules extends Pick<SpawnRequest, "env"> {
  readonly containment: Containment;
  readonly killDelay: number;
  readonly stdin: unknown;
  /** The marks of the runs that the host itself is under, or `null` when the child is to carry none. */
  readonly outerMarks: string | null;
}

export interface PendingTree {
  /** What the child must be started with. */
  readonly spawnOptions: Pick<SpawnRequest, "env" | "detached">;
  /** `child` is `null` when the backend lost the process before it gave a pid. */
  attach(child: Child | null): Tree;
  /** Nothing started. */
  cancel(): void;
}

/** The processes of one run. */
export interface Tree {
  /** What is really reached. It narrows when a part of the system turns out to be unavailable. */
  readonly containment: Containment;
  /** Without signals, a process can only be killed. */
  readonly hasSignals: boolean;
  /** Says, without a scan, whether anything may have outlived the child. */
  mayHaveLeftovers(): boolean;
  /** The child has exited and the run goes on, so its pid may be reused meanwhile. */
  forgetChild?(): void;
  /** Lists the members within that time, and says whether any is alive. All runs share their scans. */
  scan(scope: Scope, withinMs: number): Promise<boolean>;
  /** Brings a pending scan forward. */
  wake(): void;
  /** Signals what the last scan found. `missedOnly` picks those that an earlier signal to the tree may have missed. */
  signal(signal: Signal, missedOnly?: boolean): void | Promise<void>;
  /** Gives our pipes another reader, so that members which live on do not die of SIGPIPE. */
  handOverPipes?(): Promise<void>;
  /** The machine's listening sockets, or `null` where the system does not tell. */
  listeners?(mustBeFresh: boolean): Promise<readonly Listener[] | null>;
  /** From here on, the host's death stops nothing. */
  release?(): void;
}

/** A TCP socket that loopback can reach. */
export interface Listener {
  /** The loopback address that it is bound to, or `0.0.0.0` or `::`. */
  readonly address: string;
  readonly port: number;
  /** `older`: it was there before the child. `other`: it came later, as a container's forwarded port does. */
  readonly owner: "tree" | "older" | "other";
}
