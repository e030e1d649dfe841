import type { Signal, SpawnedProcess } from "../backend.ts";
import { codeOf, type Interruption, supervisionFailure } from "../fault.ts";
import type { ChannelOwner } from "../output/channel.ts";
import type { Hooks } from "../output/monitors/monitors.ts";
import { explainStartFailure, type Launch } from "../plan/launch.ts";
import type { Plan } from "../plan/plan.ts";
import type { CleanInput } from "../plan/settings.ts";
import { ignore } from "../promises.ts";
import type { Host } from "../system.ts";
import { Child } from "../child.ts";
import { Custody } from "./custody.ts";
import type { Bound, Deadlines } from "./deadlines.ts";
import { Lookout } from "./lookout.ts";
import type { Outcome } from "./outcome.ts";
import { type Connections, Plumbing, STREAMS } from "../stdio/streams.ts";
import { Reasons } from "./reasons.ts";
import { Stdin } from "../stdio/stdin.ts";
import { Timer, within } from "../timer.ts";
import type { Tree } from "./tree.ts";
import { WindDown } from "./wind-down.ts";

/** What a face gives the supervisor besides the plan. */
export interface Wiring extends Connections {
  readonly hooks: Hooks;
  readonly input?: CleanInput | undefined;
  /** Called once: when the child has started, or has not and never will. */
  readonly onLaunched?: ((pid: number | null) => void) | undefined;
  /** For a stage: called when it is through, and resolves when all are. Until then, stepping in reaches its daemons. */
  readonly awaitOthers?: (() => Promise<void>) | undefined;
}

/** How long an impatient caller waits for callbacks and monitors to catch up. */
const CATCH_UP_MS = 250;

/** The supervisor. It sees one run through: launch, wait, drain or step in, and flush. */
export class Supervision implements Bound, ChannelOwner {
  readonly plumbing: Plumbing;
  readonly reasons: Reasons = new Reasons();
  child: Child | null = null;
  stdin: Stdin | null = null;
  readonly #plan: Plan;
  readonly #host: Host;
  readonly #deadlines: Deadlines;
  #startedAt = 0;
  #custody: Custody | null = null;
  #tree: Tree | null = null;
  #windDown: WindDown | null = null;
  #lastWords: Outcome["lastWords"] = null;
  /** The backend never answered, so there may be a process that we cannot reach. */
  #isSpawnOverdue = false;

  constructor(plan: Plan, host: Host, deadlines: Deadlines) {
    this.#plan = plan;
    this.#host = host;
    this.#deadlines = deadlines;
    this.plumbing = new Plumbing(plan, host.system, this);
  }

  /** Runs the launch to its end, or reports why there is none. It never rejects. */
  async run(launch: Launch | Interruption, wiring: Wiring): Promise<Outcome> {
    const { plumbing, reasons } = this;
    this.#startedAt = this.#host.clock.now();
    for (const stream of STREAMS) for (const observer of wiring.hooks[stream]) plumbing[stream].observers.add(observer);
    const unbind = this.#deadlines.bind(this);
    if ("status" in launch) this.interrupt(launch);
    else if (!reasons.first) await this.#launch(launch, wiring);
    wiring.onLaunched?.(this.child?.pid ?? null);

    if (this.child) await this.#watch(this.child, wiring.hooks);
    else await this.#windDown?.stop("all");
    this.stdin?.release();
    if (!wiring.awaitOthers) this.#custody?.release();
    await this.#flush();
    plumbing.close();
    const durationMs = this.elapsed();
    if (wiring.awaitOthers) await this.#linger(wiring.awaitOthers());
    unbind();
    return this.#conclude(durationMs);
  }

  interrupt(reason: Interruption): void {
    this.#lastWords ??= this.plumbing.lastWords();
    this.reasons.add(reason, Boolean(this.child?.exit));
    Lookout.of(this.#host.system).wake();
  }

  hurry(): void {
    this.reasons.isHurried = true;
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
    const [plan, host, { plumbing, reasons }] = [this.#plan, this.#host, this];
    this.#deadlines.start();
    // Opening a FIFO can wait for ever.
    const failure = plumbing.hasFiles && await Promise.race([plumbing.openFiles(), reasons.any]);
    if (failure) this.interrupt(failure);
    if (reasons.first) return;

    const custody = this.#custody = new Custody(plan, host);
    const { file, args, verbatimArguments } = launch;
    const { cwd, env, extendEnv } = plan;
    const { stdin, stdout, stderr } = plumbing.route(wiring);
    const inputBytes = wiring.input instanceof Uint8Array ? wiring.input.length : undefined;
    const { detached } = custody;
    let spawned: SpawnedProcess | null;
    try {
      const request = {
        file,
        args,
        cwd,
        env,
        extendEnv,
        stdin,
        inputBytes,
        stdout,
        stderr,
        detached,
        verbatimArguments,
      };
      const spawning = host.backend.spawn(request);
      spawned = "then" in spawning ? await this.#awaitSpawn(spawning) : spawning;
    } catch (error) {
      if (codeOf(error) !== "ELOST") return this.interrupt(explainStartFailure(error, plan, launch, host));
      this.#take(custody, null);
      return this.#lose(error);
    }
    if (!spawned) return;

    const child = this.child = new Child(spawned, (error) => this.#lose(error));
    this.#take(custody, child);
    plumbing.connect(spawned, wiring);
    if (spawned.stdin) {
      this.stdin = new Stdin(spawned.stdin, plan.inputLimit, host.system, (why) => this.interrupt(why));
    }
    if (wiring.input) void this.stdin?.feed(wiring.input);
    wiring.hooks.started(child.pid);
  }

  /** A backend that hangs must not hang the call. What it starts after we gave up is killed on arrival. */
  async #awaitSpawn(spawning: Promise<SpawnedProcess>): Promise<SpawnedProcess | null> {
    const spawned = await Promise.race([spawning, this.reasons.any]);
    if (spawned) return spawned;
    if (await within(this.#host.clock, this.#plan.killTimeout, spawning.catch(ignore))) return await spawning;
    this.#isSpawnOverdue = true;
    spawning.then((late) => new Child(late, ignore).kill("SIGKILL"), ignore);
    return null;
  }

  #take(custody: Custody, child: Child | null): void {
    const tree = this.#tree = custody.take(child);
    const { plumbing, reasons } = this;
    this.#windDown = tree && new WindDown({ plan: this.#plan, host: this.#host, plumbing, reasons, custody, tree });
  }

  #lose(error: unknown): void {
    this.interrupt(supervisionFailure("process-lost", "The backend lost track of the process", error));
  }

  async #watch(child: Child, { ticks }: Hooks): Promise<void> {
    const { reasons } = this;
    const tickers = ticks.map(({ period, tick }) => {
      const timer: Timer = new Timer(this.#host.clock, period, () => {
        if (!child.isRunning) return;
        timer.restart();
        tick();
      });
      return timer;
    });
    await Promise.race([child.ended, reasons.any]);
    // Silence is to be expected from here on.
    const release = this.hold();
    if (!reasons.first) await this.#windDown?.drain();
    if (reasons.first) {
      void child.ended.then(() => Lookout.of(this.#host.system).wake());
      await this.#windDown?.stepIn();
    }
    release();
    for (const ticker of tickers) ticker.cancel();
    if (child.isRunning) child.unref();
  }

  /** Ends the streams, and lets files, callbacks and monitors take what they have not taken yet. */
  async #flush(): Promise<void> {
    const { plumbing, reasons } = this;
    for (const stream of STREAMS) plumbing[stream].close(this.child ? "drain-timeout" : "error");
    const { flushed } = plumbing;
    if (!flushed) return;
    const release = this.hold();
    await Promise.race([flushed, reasons.impatient]);
    release();
    // A file is ours to finish, so it gets longer than a callback that may never settle.
    let waited = 0;
    do if (await within(this.#host.system.clock, CATCH_UP_MS, flushed)) return; while (
      plumbing.isWritingToFile && (waited += CATCH_UP_MS) < this.#plan.killTimeout
    );
    // Output goes undelivered, so the run has not ended well even if the child did.
    reasons.admitLate();
    for (const stream of STREAMS) for (const observer of plumbing[stream].observers) observer.abandon?.();
  }

  async #linger(othersAreThrough: Promise<void>): Promise<void> {
    if (!this.reasons.first && !this.#plan.keepLeftovers) {
      this.#custody?.outlive();
      await Promise.race([othersAreThrough, this.reasons.any]);
      if (this.reasons.hasAny && this.#windDown?.termination !== "unconfirmed") await this.#windDown?.stop("all");
    }
    this.#custody?.release();
  }

  #conclude(durationMs: number): Outcome {
    const { plumbing, child, reasons } = this;
    const containment = this.#tree?.containment ?? "process";
    const endedWell = !reasons.first && this.#plan.okCodes.includes(child?.exit?.code ?? -1);
    // From here on the tree's pids may be other processes'.
    this.#tree = null;
    return {
      pid: child?.pid ?? null,
      exit: child?.exit ?? null,
      interruption: reasons.first,
      termination: this.#isSpawnOverdue ? "unconfirmed" : this.#windDown?.termination ?? "none",
      leftovers: this.#windDown?.leftovers ?? "none",
      containment,
      drainTimedOut: this.#windDown?.drainTimedOut ?? false,
      durationMs,
      stdout: plumbing.kept("stdout"),
      stderr: plumbing.kept("stderr"),
      lastWords: endedWell ? null : this.#lastWords ?? plumbing.lastWords(),
    };
  }
}
