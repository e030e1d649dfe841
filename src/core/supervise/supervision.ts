import type { Signal, SpawnedProcess } from "../backend.ts";
import { codeOf, type Interruption, isImpatient, supervisionFailure } from "../fault.ts";
import { copyBytes } from "../output/bytes.ts";
import type { ChannelOwner } from "../output/channel.ts";
import type { Hooks } from "../output/watchers.ts";
import { explainStartFailure, type Launch } from "../plan/launch.ts";
import type { Plan } from "../plan/plan.ts";
import type { CleanInput } from "../plan/settings.ts";
import { defer, type Deferred, ignore } from "../promises.ts";
import type { Host } from "../system.ts";
import { Child } from "./child.ts";
import { Custody } from "./custody.ts";
import type { Bound, Deadlines } from "./deadlines.ts";
import { stopTree, type Termination, untilGone } from "./escalation.ts";
import { handOverPipes } from "./kept-pipes.ts";
import { Lookout } from "./lookout.ts";
import type { Leftovers, Outcome } from "./outcome.ts";
import { type Connections, Plumbing, STREAMS } from "./plumbing.ts";
import { Stdin } from "./stdin.ts";
import { Timer, within } from "./timer.ts";
import type { Scope, Tree } from "./tree.ts";

/** What a face gives the supervisor besides the plan. */
export interface Wiring extends Connections {
  readonly hooks: Hooks;
  readonly input?: CleanInput | undefined;
  /** Called once: when the child has started, or has not and never will. */
  readonly onLaunched?: ((pid: number | null) => void) | undefined;
}

/** Enough of the end of a stream to tell what the command was waiting for. */
export const LAST_WORDS_BYTES = 4096;
/** How long an impatient caller waits for callbacks and monitors to catch up. */
const CATCH_UP_MS = 250;

/** The supervisor. It sees one run through: launch, wait, drain or step in, and flush. */
export class Supervision implements Bound, ChannelOwner {
  readonly plumbing: Plumbing;
  child: Child | null = null;
  stdin: Stdin | null = null;
  readonly #plan: Plan;
  readonly #host: Host;
  readonly #deadlines: Deadlines;
  /** Resolves when the child ends or there is a reason to step in. */
  readonly #turningPoint: Deferred = defer();
  readonly #steppingIn: Deferred = defer();
  readonly #impatient: Deferred = defer();
  #reason: Interruption | null = null;
  /** A deadline or a cancellation that came after the child's own exit. It cuts the drain short, and no more. */
  #lateReason: Interruption | null = null;
  #isHurried = false;
  #startedAt = 0;
  #custody: Custody | null = null;
  #tree: Tree | null = null;
  #termination: Termination = "none";
  #leftovers: Leftovers = "none";
  #drainTimedOut = false;
  #lastWords: Outcome["lastWords"] = null;

  constructor(plan: Plan, host: Host, deadlines: Deadlines) {
    this.#plan = plan;
    this.#host = host;
    this.#deadlines = deadlines;
    this.plumbing = new Plumbing(plan, host.system, this);
  }

  /** Runs the launch to its end, or reports why there is none. It never rejects. */
  async run(launch: Launch | Interruption, wiring: Wiring): Promise<Outcome> {
    this.#startedAt = this.#host.clock.now();
    for (const stream of STREAMS) {
      for (const observer of wiring.hooks[stream]) this.plumbing[stream].observers.add(observer);
    }
    const unbind = this.#deadlines.bind(this);
    if ("status" in launch) this.interrupt(launch);
    else if (!this.#reason) await this.#launch(launch, wiring);
    const { child } = this;
    wiring.onLaunched?.(child?.pid ?? null);

    if (child) {
      const tickers = this.#startTicks(wiring.hooks, child);
      await this.#turningPoint.promise;
      if (this.#reason === null) await this.#drain(child);
      if (this.#reason) await this.#stepIn();
      for (const ticker of tickers) ticker.cancel();
    } else if (this.#tree) await this.#stop("all");
    this.#custody?.release();
    this.stdin?.release();
    await this.#flush();
    this.plumbing.close();
    unbind();
    return this.#outcome();
  }

  interrupt(reason: Interruption): void {
    if (isImpatient(reason) && this.child?.exit) this.#lateReason ??= reason;
    else if (!this.#reason) {
      this.#reason = reason;
      this.#lastWords = this.#readLastWords();
    }
    if (isImpatient(reason)) this.#impatient.resolve();
    this.#turningPoint.resolve();
    this.#steppingIn.resolve();
    Lookout.of(this.#host.system).wake();
  }

  /** Resolves at the first reason to step in. */
  get interrupted(): Promise<void> {
    return this.#steppingIn.promise;
  }

  /** Whether there has been a reason to step in. */
  get isInterrupted(): boolean {
    return this.#reason !== null || this.#lateReason !== null;
  }

  hurry(): void {
    this.#isHurried = true;
    Lookout.of(this.#host.system).wake();
  }

  /** Sends one signal to the tree, while the run lasts. */
  async kill(signal: Signal): Promise<void> {
    if (await this.#tree?.look("all", 0)) await this.#tree?.signal(signal);
  }

  elapsed(): number {
    return this.#host.clock.now() - this.#startedAt;
  }

  touch(): void {
    this.#deadlines.touch();
  }

  hold(): () => void {
    return this.#deadlines.hold();
  }

  async #launch(launch: Launch, wiring: Wiring): Promise<void> {
    const [plan, host] = [this.#plan, this.#host];
    this.#deadlines.start();
    // Opening a FIFO can wait for ever.
    const failure = this.plumbing.hasFiles && await Promise.race([this.plumbing.openFiles(), this.#steppingIn.promise]);
    if (failure) this.interrupt(failure);
    if (this.#reason) return;

    const custody = this.#custody = new Custody(plan, host);
    const { cwd, env, extendEnv } = plan;
    let process: SpawnedProcess | null;
    try {
      const inputBytes = wiring.input instanceof Uint8Array ? wiring.input.length : undefined;
      const stdio = { ...this.plumbing.route(wiring), inputBytes };
      const spawning = host.backend.spawn({ ...launch, ...stdio, cwd, env, extendEnv, detached: custody.detached });
      process = "then" in spawning ? await this.#awaitSpawn(spawning) : spawning;
    } catch (error) {
      if (codeOf(error) !== "ELOST") return this.interrupt(explainStartFailure(error, plan, launch, host));
      this.#tree = custody.take(null);
      return this.#lose(error);
    }
    if (!process) return;

    const child = this.child = new Child(process, (error) => this.#lose(error));
    this.#tree = custody.take(child);
    void child.ended.then(() => {
      this.#turningPoint.resolve();
      if (this.#reason) Lookout.of(host.system).wake();
    });
    this.plumbing.connect(process, wiring);
    if (process.stdin) {
      this.stdin = new Stdin(process.stdin, plan.inputLimit, host.system, (why) => this.interrupt(why));
    }
    if (wiring.input) void this.stdin?.feed(wiring.input);
    wiring.hooks.started(child.pid);
  }

  /** A backend that hangs must not hang the call. What it starts after we gave up is killed on arrival. */
  async #awaitSpawn(spawning: Promise<SpawnedProcess>): Promise<SpawnedProcess | null> {
    const process = await Promise.race([spawning, this.#steppingIn.promise]);
    if (process) return process;
    if (await within(this.#host.clock, this.#plan.killTimeout, spawning.catch(ignore))) return await spawning;
    this.#termination = "unconfirmed";
    spawning.then((late) => new Child(late, ignore).kill("SIGKILL"), ignore);
    return null;
  }

  #lose(error: unknown): void {
    this.interrupt(supervisionFailure("process-lost", "The backend lost track of the process", error));
  }

  #startTicks({ ticks }: Hooks, child: Child): Timer[] {
    return ticks.map(({ period, tick }) => {
      const timer: Timer = new Timer(this.#host.clock, period, () => {
        if (!child.isRunning) return;
        timer.restart();
        tick();
      });
      return timer;
    });
  }

  /** After a natural exit: descendants get `drainTimeout` to finish and close the pipes, and are then stopped. */
  async #drain(child: Child): Promise<void> {
    const [plan, host, plumbing, tree] = [this.#plan, this.#host, this.plumbing, this.#tree as Tree];
    const spares = plan.keepLeftovers || plan.containment === "process";
    const hasCompany = tree.mayHaveLeftovers();
    if (plumbing.hasEnded && !hasCompany) return;

    plumbing.overrideBackpressure();
    // Silence is to be expected now, so it is no reason to cut the drain short.
    const release = this.hold();
    if (spares) this.#custody?.release();
    else this.#custody?.outlive(child, tree);
    const waitsForCompany = hasCompany && !spares;
    const [, isAlone] = await Promise.all([
      within(host.clock, plan.drainTimeout, plumbing.ended, this.#steppingIn.promise),
      waitsForCompany ? untilGone(tree, "leftovers", plan.drainTimeout, host, () => this.isInterrupted) : !hasCompany,
    ]);
    release();
    if (this.#reason) return;

    await plumbing.readWhatIsThere();
    this.#drainTimedOut = !plumbing.hasEnded;
    if (isAlone && plumbing.hasEnded) return;
    if (!spares) {
      if (await this.#stop(this.#lateReason ? "all" : "leftovers")) this.#leftovers = "stopped";
    } else if (await tree.look(plan.containment === "tree" ? "all" : "leftovers", 0)) {
      this.#leftovers = "kept";
      if (!plumbing.hasEnded) await handOverPipes(tree.members, host.system);
    }
    await plumbing.readWhatIsThere();
  }

  async #stepIn(): Promise<void> {
    const { plumbing } = this;
    plumbing.overrideBackpressure();
    await this.#stop("all");
    // Output from another machine may still be on its way.
    if (!this.#host.backend.local && this.child?.exit) {
      await within(this.#host.clock, this.#plan.drainTimeout, plumbing.ended);
    }
    await plumbing.readWhatIsThere();
    this.#drainTimedOut ||= !plumbing.hasEnded;
  }

  /** Says whether there was anything to stop. */
  async #stop(scope: Scope): Promise<boolean> {
    const termination = await stopTree(this.#tree as Tree, scope, this.#plan, this.#host, () => this.#isHurried);
    if (termination === "unconfirmed") this.child?.unref();
    if (termination !== "none") this.#termination = termination;
    return termination !== "none";
  }

  /** Ends the streams, and lets files, callbacks and monitors take what they have not taken yet. */
  async #flush(): Promise<void> {
    const { plumbing } = this;
    const { clock } = this.#host.system;
    for (const stream of STREAMS) plumbing[stream].close(this.child ? "drain-timeout" : "error");
    const { flushed } = plumbing;
    if (!flushed) return;
    const release = this.hold();
    await Promise.race([flushed, this.#impatient.promise]);
    release();
    // A file is ours to finish, so it gets longer than a callback that may never settle.
    for (
      let waited = 0;
      waited === 0 || (plumbing.isWritingToFile && waited < this.#plan.killTimeout);
      waited += CATCH_UP_MS
    ) {
      if (await within(clock, CATCH_UP_MS, flushed)) return;
    }
    // Output goes undelivered, so the run has not ended well even if the child did.
    this.#reason ??= this.#lateReason;
    for (const stream of STREAMS) for (const observer of plumbing[stream].observers) observer.abandon?.();
  }

  #readLastWords(): Outcome["lastWords"] {
    const { stdout, stderr } = this.plumbing;
    return {
      stdout: copyBytes(stdout.store.last(LAST_WORDS_BYTES)),
      stderr: copyBytes(stderr.store.last(LAST_WORDS_BYTES)),
    };
  }

  #outcome(): Outcome {
    const exit = this.child?.exit ?? null;
    const containment = this.#tree?.containment ?? "process";
    const endedWell = !this.#reason && this.#plan.okCodes.includes(exit?.code ?? -1);
    // From here on the tree's pids may be other processes'.
    this.#tree = null;
    return {
      pid: this.child?.pid ?? null,
      exit,
      interruption: this.#reason,
      termination: this.#termination,
      leftovers: this.#leftovers,
      containment,
      drainTimedOut: this.#drainTimedOut,
      durationMs: this.elapsed(),
      stdout: this.plumbing.kept("stdout"),
      stderr: this.plumbing.kept("stderr"),
      lastWords: endedWell ? null : this.#lastWords ?? this.#readLastWords(),
    };
  }
}
