import type { Signal, SpawnRequest, TerminalSize } from "./backend.ts";
import type { Child } from "./child.ts";

/** How far a stop reaches: every descendant, the process group, or the child alone. */
export type Containment = "tree" | "group" | "process";

/**
 * What a scan looks for. Programs that `spare` names are in no scope.
 * - `all`: everything within reach.
 * - `leftovers`: what a natural exit left behind, apart from daemons and whatever else is plainly meant to stay.
 * - `daemons`: those that left the session, apart from any that are plainly meant to stay.
 * - `interrupted`: what a Ctrl-C has reached, and may be cleaning up after it.
 */
export type Scope = "all" | "leftovers" | "daemons" | "interrupted";

/** The core's only way to find and signal processes. `src/containment/` implements it for each system. */
export interface ProcessTrees {
  /** Called before the spawn, so that a host which dies during it still leaves nothing running. */
  prepare(rules: TreeRules, isLocal: boolean): PendingTree;
  /** Where the host stands on its controlling terminal. */
  jobState(): Promise<JobState>;
  /** Whether Ctrl-Z has paused the host, and its trees with it, since that time on the system's clock. */
  wasSuspendedSince(time: number): boolean;
  /** Why a tree's use of that cannot be measured here, or `null` when it can. */
  whyUnmeasured(resource: Resource, isLocal: boolean): string | null;
  /** The size of the terminal that the host's stdout is, or `null`. */
  hostSize(): Promise<TerminalSize | null>;
  /** Passes the host's stdin on, key by key if it is a terminal. Gives the function that ends that, or `null`. */
  relayInput(to: InputReceiver): Promise<(() => Promise<void>) | null>;
}

export interface InputReceiver {
  /** The chunk is borrowed, and nothing more is read until the promise settles. */
  onKeys(chunk: Uint8Array): Promise<void>;
  onEnd(): void;
  onResize(): void;
}

/** CPU time in milliseconds, resident bytes, and live processes. */
export type Resource = "cpu" | "memory" | "processes";
export type Amounts = Readonly<Record<Resource, number>>;

/** What a tree uses at one moment. A resource that could not be measured is left out. */
export interface Sample extends Partial<Amounts> {
  /** The most memory that one process is known to have had, between samples too. */
  readonly largestMemory?: number;
}

export interface SampleReceiver {
  onSample(sample: Sample): void;
  /** How much more the tree may use. The less that is, the more often it is sampled. */
  headroom(): Amounts;
  /** Its memory is added to that of other trees, so it may count only its share of each page. */
  readonly isOneOfSeveral: boolean;
}

/** Samples one tree until it is finished. */
export interface Gauge {
  sampleNow(): Promise<void>;
  /** Takes the last sample. Gives the child's life span, where that is known exactly. */
  finish(): Promise<number | null>;
}

export type JobState = "foreground" | "background" | "no-terminal";

/** The part of a plan that says how its processes are held. */
export interface TreeRules extends Pick<SpawnRequest, "env"> {
  readonly command: readonly string[];
  readonly containment: Containment;
  readonly spare: readonly string[];
  readonly killDelay: number;
  readonly stdin: unknown;
  /** Whether the child keeps the host's terminal. With `null`, it does if it inherits the terminal as stdin. */
  readonly interactive: boolean | null;
  /** The run may well be stopped, so it is worth an extra exec to give it a mark that no daemon can lose. */
  readonly tracksDaemons: boolean;
  /** Its stdout is the input of a pipeline's next stage. */
  readonly feedsNextStage: boolean;
  /** The marks of the runs that the host itself is under, or `null` when the child is to carry none. */
  readonly outerMarks: string | null;
}

export interface PendingTree {
  /** The child must not start before this has resolved. */
  readonly ready?: Promise<unknown> | undefined;
  /** What the child must be started with. */
  readonly spawnOptions: Pick<SpawnRequest, "env" | "detached" | "mark">;
  /** `child` is `null` when the backend lost the process before it gave a pid. */
  attach(child: Child | null): Tree;
  /** Nothing started. */
  cancel(): void;
}

/** The processes of one run. */
export interface Tree {
  /**
   * What is really reached. It narrows when a part of the system turns out to be unavailable. Where daemons have to be
   * found, `tree` is claimed only if none can get away unseen.
   */
  reach(seeksDaemons: boolean): Containment;
  /** Without signals, a process can only be killed. */
  readonly hasSignals: boolean;
  /** Present when the child shares the host's terminal. */
  readonly terminal?: SharedTerminal | undefined;
  /** What the last scan found, and what it spared. */
  readonly found: readonly Found[];
  /** Says, without a scan, whether anything may have outlived the child. */
  mayHaveLeftovers(scope: Scope): boolean;
  /** The child has exited and the run goes on, so its pid may be reused meanwhile. */
  forgetChild?(): void;
  /** Lists the processes in a scope within that time, and says whether any is alive. All runs share their scans. */
  scan(scope: Scope, withinMs: number): Promise<boolean>;
  /** Whether a process that the last scan found is certain to be alive. It is far cheaper than a scan. */
  isStillAlive?(): boolean;
  /** Brings a pending scan forward. */
  wake(): void;
  /** Signals what the last scan found. `missedOnly` picks those that an earlier signal to the tree may have missed. */
  signal(signal: Signal, missedOnly?: boolean): void | Promise<void>;
  /** Sends SIGHUP to what only a hang-up of the child's terminal would end, such as an interactive shell. */
  hangUp(): void;
  /** Stops the child's group from running, ahead of a scan. */
  freeze?(): void;
  /** Starts sampling what the tree uses. */
  measure?(receiver: SampleReceiver): Gauge;
  /** Gives our pipes another reader, so that members which live on do not die of SIGPIPE. */
  handOverPipes?(): Promise<void>;
  /** How the processes of the last scan are getting on with a pipe, of which the host has an end as `fd`. */
  writingTo?(fd: number): Writing;
  /** Whether the child still has such a pipe open. */
  childHolds?(fd: number): boolean;
  /** The machine's listening sockets, or `null` where the system does not tell. */
  listeners?(mustBeFresh: boolean): Promise<readonly Listener[] | null>;
  /** From here on, the host's death stops nothing. */
  release?(): void;
}

export interface Found {
  readonly pid: number;
  readonly isSpared: boolean;
  /** Best asked while the process lives. */
  name(): string;
}

/** The state of one output at one moment. */
export interface Writing {
  /** A count that grows while there is output. */
  readonly bytes: number;
  /** The writer waits for its reader. */
  readonly isBlocked: boolean;
}

export interface SharedTerminal {
  /** The milliseconds since the terminal last sent SIGINT, to the child as well as to the host. */
  sinceInterrupt(): Promise<number>;
  /** The run is over. The terminal's modes can be put back to what they were before it. */
  leave(restoresModes: boolean): Promise<void>;
}

/** A TCP socket that loopback can reach. */
export interface Listener {
  /** The loopback address that it is bound to, or `0.0.0.0` or `::`. */
  readonly address: string;
  readonly port: number;
  /** `older`: it was there before the child. `other`: it came later, as a container's forwarded port does. */
  readonly owner: "tree" | "older" | "other";
}
