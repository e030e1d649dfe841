import type { Signal } from "../backend.ts";
import type { Child } from "../child.ts";
import type { Listener, Tree, Writing } from "../containment.ts";
import { type Interruption, isCancellation } from "../fault.ts";
import type { Hooks } from "../output/monitors/monitors.ts";
import type { Launch } from "../plan/launch.ts";
import type { Plan } from "../plan/plan.ts";
import { isGrowing } from "../plan/resources.ts";
import { defer, type Deferred, ignore } from "../promises.ts";
import { type Connections, Streams } from "../stdio/streams.ts";
import { Terminal } from "../stdio/terminal.ts";
import type { Host } from "../system.ts";
import { Timer, within } from "../timer.ts";
import { Adopted } from "./adopted.ts";
import type { Deadlines } from "./deadlines.ts";
import { drain, type Drained, leftoversOf, NOTHING_LEFT } from "./drain.ts";
import { launchChild, type Launched, processLost } from "./launch.ts";
import { Meter } from "./meter.ts";
import type { Outcome, Termination } from "./outcome.ts";
import type { RunState } from "./phase.ts";
import { escalate, stopRun } from "./stop.ts";

/** What a call gives its run besides the plan. */
export interface RunHooks extends Connections, Pick<Hooks, "ticks" | "started"> {
  /** For a stage of a pipeline: called when it has finished, and resolves when all have. */
  readonly awaitOtherStages?: (() => Promise<void>) | undefined;
  /** For a stage before the last: looks at its stdout, which the run itself does not read. */
  readonly toNextStage?: ((tree: Tree) => Writing) | undefined;
}

const SHARED_SIGNAL_MS = 100;

/** The one owner of a run's state. `supervise` takes it through its phases, and all else only asks it to stop. */
export class Run implements RunState {
  readonly plan: Plan;
  readonly host: Host;
  readonly deadlines: Deadlines;
  readonly streams: Streams;
  /** Present when the child has a terminal of its own. */
  readonly terminal: Terminal | null;
  /** Present when the run is measured. */
  readonly meter: Meter | null;
  /** Set when the run ends with leftovers to adopt. */
  adopted: Adopted | null = null;
  /** A change applies to a stop that has yet to begin. */
  killDelay: number;
  readonly #launched: Deferred<Child | null> = defer();
  readonly #interrupted: Deferred = defer();
  readonly #cancelled: Deferred = defer();
  #interruption: Interruption | null = null;
  #lateCancellation: Interruption | null = null;
  #isHurried = false;
  #endings: Outcome["endings"] = null;
  #child: Child | undefined;
  #tree: Tree | undefined;
  #startedAt = 0;

  constructor(plan: Plan, host: Host, deadlines: Deadlines) {
    this.plan = plan;
    this.host = host;
    this.deadlines = deadlines;
    this.killDelay = plan.killDelay;
    this.terminal = plan.terminal && new Terminal(plan, host);
    this.meter = deadlines.budget && new Meter(deadlines.budget, host.clock);
    this.streams = new Streams(plan, host.system, {
      clock: host.system.clock,
      elapsed: () => this.#elapsed(),
      interrupt: (reason) => this.interrupt(reason),
      onOutput: (bytes) => deadlines.onOutput(bytes),
      onReaderTime: (ms) => deadlines.stalls?.onReaderTime(ms),
      hasExited: () => Boolean(this.#child?.exit),
      beginWrite: () => deadlines.stalls?.beginWrite() ?? ignore,
      pauseIdle: () => deadlines.pauseIdle(),
    });
  }

  /** Runs the launch to its end, or reports why there is none. It never rejects. */
  async supervise(launch: Launch | Interruption, hooks: RunHooks): Promise<Outcome> {
    const { plan, streams, deadlines } = this;
    this.#startedAt = this.host.clock.now();
    const unbind = deadlines.bind(this);

    const { child, tree, isOverdue } = await this.#launch(launch, hooks);
    this.#launched.resolve(child ?? null);
    const tickers = child ? hooks.ticks.map((tick) => this.#startTicker(child, tick)) : [];
    await Promise.race([child?.ended, this.interrupted]);
    if (tree?.terminal) await this.#awaitSharedSignal();

    // Silence is to be expected from here on.
    const resumeIdle = deadlines.pauseIdle();
    const ended = tree ? await this.#drainOrStop(tree, hooks) : NOTHING_LEFT;
    const isStopped = this.#interruption !== null;
    if (this.meter && !hooks.awaitOtherStages) await this.meter.finish();
    for (const ticker of tickers) ticker.cancel();
    const adopts = plan.leftovers === "adopt" && ended.leftovers === "kept" && plan.containment !== "process";
    if (!hooks.awaitOtherStages && !adopts) tree?.release?.();

    const endReason = !child ? "error" : ended.drainTimedOut ? "drain-timeout" : "eof";
    const isDelivered = await streams.flush(endReason, this.#cancelled.promise);
    if (this.terminal) await this.terminal.close();
    // With output undelivered, the run has not ended well even if the child did.
    if (!isDelivered) this.#interruption ??= this.#lateCancellation;
    const durationMs = this.#elapsed();
    resumeIdle();

    const stoppedLater = hooks.awaitOtherStages
      ? await this.#outlast(hooks.awaitOtherStages(), isStopped ? undefined : tree)
      : "none";
    if (tree && adopts && stoppedLater === "none") this.adopted = new Adopted(plan, this.host, tree);
    else tree?.release?.();
    unbind();
    // From here on the tree's pids may be other processes'.
    this.#tree = undefined;
    const endedWell = !this.#interruption && plan.okCodes.includes(child?.exit?.code ?? -1);
    return {
      pid: child?.pid ?? null,
      exit: child?.exit ?? null,
      interruption: this.#interruption,
      termination: isOverdue ? "unconfirmed" : furthest(ended.termination, stoppedLater),
      ...leftoversOf(ended, stoppedLater === "none" ? undefined : tree),
      containment: tree?.reach(plan.tracksDaemons || Boolean(this.#interruption ?? this.#lateCancellation)) ??
        "process",
      drainTimedOut: ended.drainTimedOut,
      durationMs,
      usage: this.meter?.usage ?? null,
      stdout: streams.captured("stdout"),
      stderr: streams.captured("stderr"),
      endings: endedWell ? null : this.#endings ?? streams.endings(),
    };
  }

  /** Resolves when the child has started, or with `null` when it never will. */
  get launched(): Promise<Child | null> {
    return this.#launched.promise;
  }

  get interruption(): Interruption | null {
    return this.#interruption;
  }

  get lateCancellation(): Interruption | null {
    return this.#lateCancellation;
  }

  get interrupted(): Promise<void> {
    return this.#interrupted.promise;
  }

  get isHurried(): boolean {
    return this.#isHurried;
  }

  /** Asks the run to stop. The first reason wins. */
  interrupt(reason: Interruption): void {
    this.#child?.poll();
    this.#endings ??= this.streams.endings();
    if (isCancellation(reason) && this.#child?.exit) this.#lateCancellation ??= reason;
    else this.#interruption ??= reason;
    if (isCancellation(reason)) this.#cancelled.resolve();
    if (isGrowing(reason)) this.#isHurried = true;
    this.#interrupted.resolve();
    this.#tree?.wake();
  }

  hurry(): void {
    this.#isHurried = true;
    this.#tree?.wake();
  }

  /** Sends one signal to the tree, while the run lasts. */
  async kill(signal: Signal): Promise<void> {
    if (await this.#tree?.scan("all", 0)) await this.#tree?.signal(signal);
  }

  /** Whether the child still has the pipe open of which the host has an end as `fd`. */
  holds(fd: number): boolean {
    return this.#tree?.childHolds?.(fd) ?? false;
  }

  async listeners(mustBeFresh: boolean): Promise<readonly Listener[] | null> {
    return await this.#tree?.listeners?.(mustBeFresh) ?? null;
  }

  async #launch(launch: Launch | Interruption, hooks: RunHooks): Promise<Launched> {
    const { streams, terminal } = this;
    streams.observe(hooks);
    if ("status" in launch) this.interrupt(launch);
    if ("status" in launch || this.#interruption) return {};
    this.deadlines.start();
    const endLaunch = this.deadlines.stalls?.beginLaunch();
    // Until the launch ends, nobody serves the child's pipes.
    let hasPipes = false;
    if (endLaunch) void this.launched.then((child) => endLaunch(hasPipes ? 0 : child?.ageMs()));
    // Opening a FIFO can wait for ever.
    const unopened = !streams.redirects.isEmpty && await Promise.race([streams.redirects.open(), this.interrupted]);
    if (unopened) this.interrupt(unopened);
    const unavailable = !this.#interruption && terminal && await Promise.race([terminal.open(), this.interrupted]);
    if (unavailable) this.interrupt(unavailable);
    if (this.#interruption) return {};

    const launched = await launchChild(this, launch, { ...streams.route(hooks), terminal: terminal?.size });
    const { spawned, child, tree, failure } = launched;
    [this.#child, this.#tree] = [child, tree];
    hasPipes = Boolean(spawned?.stdin ?? spawned?.stdout ?? spawned?.stderr);
    if (failure) this.interrupt(failure);
    if (!spawned || !child) return launched;
    void child.ended.then(() => {
      if (child.loss) this.interrupt(processLost(child.loss.error));
      if (this.#interruption) tree?.wake();
    });
    streams.connect(spawned, hooks);
    terminal?.connect(spawned, streams, hooks.stdin !== undefined);
    if (tree) this.meter?.start(child, tree);
    hooks.started(child.pid);
    return launched;
  }

  /** A signal to the group reaches an interactive child and the host at once, but the host may hear of it second. */
  async #awaitSharedSignal(): Promise<void> {
    const exit = this.#child?.exit;
    if (!exit || !(exit.signal || Number(exit.code) > 128)) return;
    await within(this.host.system.clock, SHARED_SIGNAL_MS, this.interrupted);
    if (this.#lateCancellation?.status === "aborted") this.#interruption ??= this.#lateCancellation;
  }

  /** Drains after a natural exit, and stops the tree after an interruption, which may also come during the drain. */
  async #drainOrStop(tree: Tree, { toNextStage }: RunHooks): Promise<Drained> {
    const child = this.#child;
    let ended = this.#interruption ? NOTHING_LEFT : await drain(this, tree, toNextStage);
    // The child may have passed a limit since the last sample.
    if (this.meter && !this.#interruption) await this.meter.sampleNow();
    if (ended.failure) this.interrupt(this.#interruption ??= ended.failure);
    else if (this.#interruption) {
      const termination = furthest(ended.termination, await stopRun(this, tree));
      ended = { ...ended, termination, drainTimedOut: ended.drainTimedOut || Boolean(child && !this.streams.hasEnded) };
    }
    if (child?.isRunning) child.unref();
    // A child that did not end by itself has had no chance to undo raw mode.
    if (tree.terminal) await tree.terminal.leave(ended.termination !== "none" || Boolean(child?.exit?.signal));
    return ended;
  }

  #startTicker(child: Child, { period, tick }: Hooks["ticks"][number]): Timer {
    const timer: Timer = new Timer(this.host.clock, period, () => {
      if (!child.isRunning) return;
      timer.restart();
      tick();
    });
    return timer;
  }

  /** While other stages run, the daemons that this stage started are still measured, and stopped with the pipeline. */
  async #outlast(otherStages: Promise<void>, tree: Tree | undefined): Promise<Termination> {
    const mayStop = tree && this.plan.leftovers !== "keep";
    tree?.forgetChild?.();
    if (mayStop) await Promise.race([otherStages, this.interrupted]);
    const mustStop = mayStop && (this.#interruption ?? this.#lateCancellation);
    const termination = mustStop ? await escalate(this, tree, "all") : "none";
    await this.meter?.finish();
    return termination;
  }

  #elapsed(): number {
    return this.host.clock.now() - this.#startedAt;
  }
}

function furthest(...terminations: readonly Termination[]): Termination {
  return (["unconfirmed", "kill", "terminate"] as const).find((each) => terminations.includes(each)) ?? "none";
}
