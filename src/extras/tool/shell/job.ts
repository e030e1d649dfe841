import type { Clock } from "../../../core/backend.ts";
import type { RunningProcess } from "../../../core/calls/api.ts";
import { messageOf } from "../../../core/fault.ts";
import { Condition, ignore } from "../../../core/promises.ts";
import { readQuestion } from "../../../core/report/prompts/prompts.ts";
import type { Prompt } from "../../../core/report/prompts/question.ts";
import { findStall, type Stall } from "../../../core/report/prompts/stalls.ts";
import { onAbort } from "../../../core/supervise/cancellation.ts";
import { Timer } from "../../../core/timer.ts";
import { endingOf, settle, type Settled } from "../ending.ts";
import { HINTS, type ShellAnswer, withHints } from "./answer.ts";
import { Keyboard } from "./keyboard.ts";
import type { Log } from "./log.ts";
import type { JobOutput } from "./output.ts";
import { guessPrompt } from "./waiting-prompt.ts";

/** What a job is made of. */
export interface JobParts {
  readonly id: string;
  /** The start of its command. */
  readonly title: string;
  readonly process: RunningProcess;
  readonly output: JobOutput;
  readonly log: Log;
  readonly hasTerminal: boolean;
  readonly secrets: readonly string[];
  readonly clock: Clock;
}

/** How one call waits. Any wait ends when the job does, or sits at a prompt. */
export interface Wait {
  readonly waitMs: number;
  readonly signal?: AbortSignal | undefined;
  /** Another reason to end it, asked at each look. */
  readonly until?: () => boolean;
}

const LOOK_MS = 50;
/** A silence this long ends a burst of output. */
const QUIET_MS = 250;
/** What only may be a prompt needs a longer one. */
const DOUBTFUL_QUIET_MS = 700;
/** Each poll that ends at a silence doubles the one that the next needs, up to this. Typing starts that over. */
const LONGEST_QUIET_MS = 4000;

/** One command, from its start until its last output has been given. */
export class Job {
  readonly id: string;
  readonly title: string;
  readonly log: Log;
  readonly output: JobOutput;
  /** It never rejects. */
  readonly ended: Promise<Settled>;
  /** Advice for its last answer. */
  lastHint: string | undefined;
  readonly #parts: Omit<JobParts, "process">;
  readonly #changed: Condition = new Condition();
  /** Dropped at the end, with the buffers and the screen that it holds. */
  #live: { readonly process: RunningProcess; readonly keyboard: Keyboard } | null;
  #settled: Settled | null = null;
  #inputError: string | undefined;
  #wasCut = false;
  #hasHadInput = false;
  #quietForNewsMs = QUIET_MS;

  constructor({ process, ...parts }: JobParts) {
    ({ id: this.id, title: this.title, log: this.log, output: this.output } = this.#parts = parts);
    this.#live = { process, keyboard: new Keyboard(process, parts.hasTerminal) };
    this.ended = this.#watch(process);
  }

  /** How it ended, or `null` while it runs. */
  get settled(): Settled | null {
    return this.#settled;
  }

  /** A failure shows in the next answer. */
  type(input: string): void {
    const readsKeys = Boolean(readQuestion(this.output.sinceInput)?.keysFor);
    const typed = this.#live?.keyboard.type(input, readsKeys) ?? Promise.reject(new Error("The job has ended"));
    this.output.onInput();
    [this.#hasHadInput, this.#quietForNewsMs] = [true, QUIET_MS];
    typed.catch((error: unknown) => {
      this.#inputError = `The input was not delivered: ${messageOf(error)}`;
      this.#changed.notify();
    });
  }

  async stop(): Promise<void> {
    await this.#live?.process.stop().catch(ignore);
    await this.ended;
  }

  async wait({ waitMs, signal, until }: Wait): Promise<void> {
    const { clock } = this.#parts;
    const wake = (): void => this.#changed.notify();
    const deadline = clock.now() + waitMs;
    const stopListening = signal ? onAbort(signal, wake) : ignore;
    while (!this.#settled && !signal?.aborted && !this.#inputError) {
      const left = deadline - clock.now();
      const isQuiet = this.output.quietMs >= QUIET_MS;
      // Once the shell has exited, its result is only a moment away.
      const mayAnswer = this.#live?.process.running || !isQuiet;
      if (left <= 0 || (mayAnswer && (until?.() || (isQuiet && this.#needsAttention())))) break;
      const timer = new Timer(clock, Math.min(left, LOOK_MS), wake);
      await this.#changed.wait();
      timer.cancel();
    }
    stopListening();
  }

  /** Also ends once new output has gone quiet. A build that logs every second must not cost a turn for each line. */
  async waitForNews(wait: Wait): Promise<void> {
    const hasNews = (): boolean => this.output.hasNew && this.output.quietMs >= this.#quietForNewsMs;
    await this.wait({ ...wait, until: hasNews });
    if (hasNews()) this.#quietForNewsMs = Math.min(2 * this.#quietForNewsMs, LONGEST_QUIET_MS);
  }

  /** Gives what is new, once. */
  async answer(): Promise<ShellAnswer> {
    // The two must agree, or an answer could say that the job has ended and lack its last output.
    const [{ hint, ...state }, taken] = [
      this.#settled ? finalState(this.#settled, this.#hasHadInput) : this.#state(),
      this.output.take(),
    ];
    const { text, dropped } = await taken;
    const { file, failure } = this.log;
    const error = [state.error, this.#inputError].filter(Boolean).join(". ");
    this.#inputError = undefined;
    this.#wasCut ||= dropped > 0;
    const answer = { ...state, output: text, ...error && { error }, ...dropped > 0 && { truncated: dropped } };
    const noLog = `The output was cut, and it has no log: ${failure ? messageOf(failure) : "newer ones replaced it"}.`;
    return withHints(
      { ...answer, ...this.#wasCut && file && { log_file: file } },
      hint,
      state.status !== "running" && this.lastHint,
      dropped > 0 && (file ? HINTS.truncated : noLog),
    );
  }

  async #watch(process: RunningProcess): Promise<Settled> {
    const settled = await settle(process.wait());
    await this.output.end();
    this.log.close();
    [this.#settled, this.#live] = [settled, null];
    this.#changed.notify();
    return settled;
  }

  #needsAttention(): boolean {
    const { output } = this;
    if (!output.isTakenOver && this.#live?.process.detectPrompt()) return true;
    // The model has seen the rest, and may know that it is no prompt.
    if (!output.hasNew) return false;
    if (output.isTakenOver) return true;
    const guess = guessPrompt(output.sinceInput, this.#parts.secrets);
    if (guess) return guess.isLikely || output.quietMs >= DOUBTFUL_QUIET_MS;
    return this.#stall()?.code === "editor-or-pager";
  }

  #prompt(): Prompt | null {
    if (this.output.isTakenOver) return null;
    const known = this.#live?.process.detectPrompt() ?? null;
    if (known || this.output.quietMs < QUIET_MS) return known;
    return guessPrompt(this.output.sinceInput, this.#parts.secrets)?.prompt ?? null;
  }

  /** On a terminal, an editor is no stall: it is about to draw. */
  #stall(): Stall | null {
    const stall = this.output.quietMs >= QUIET_MS ? findStall(null, [this.output.sinceInput]) : null;
    return this.#parts.hasTerminal && stall?.code === "editor-or-pager" ? null : stall;
  }

  #state(): ShellAnswer {
    const running = { status: "running", output: "", exit_code: null, job_id: this.id } as const;
    if (this.output.isTakenOver) return { ...running, hint: HINTS.fullScreen };
    const [stall, prompt] = [this.#stall(), this.#prompt()];
    if (stall?.code === "editor-or-pager") {
      return withHints({ ...running, stall }, HINTS.editorOnPipes, HINTS.needsTerminal);
    }
    if (prompt) return { ...running, prompt, hint: HINTS.prompt };
    const ignoresInput = this.#hasHadInput && this.output.sinceInput === "" && !this.#parts.hasTerminal;
    return withHints(
      { ...running, ...stall && { stall } },
      HINTS.running,
      !this.output.hasNew && HINTS.silent,
      ignoresInput && HINTS.silentOnPipes,
    );
  }
}

/** All of an ended command's answer but its output. One that has been typed into was not stuck. */
export function finalState(settled: Settled, hasHadInput: boolean = false): ShellAnswer {
  const { result: { status, termination, stall, leftovers, leftoverProcesses } } = settled;
  const isStopped = status === "stopped" && termination !== "unconfirmed";
  const ending = isStopped ? { status, exit_code: null } : endingOf(settled);
  const background = leftoverProcesses.filter(({ stopped }) => !stopped).map(({ pid, name }) => ({ pid, name }));
  const stuck = !isStopped && !hasHadInput && stall;
  return withHints(
    { ...{ status: ending.status, output: "" }, ...ending, ...stuck && { stall }, ...background[0] && { background } },
    stuck && stall.code !== "package-lock" && HINTS.needsTerminal,
    background.length > 0 && HINTS.background,
    leftovers === "stopped" && HINTS.leftoversStopped,
    status === "timeout" && HINTS.timeout,
  );
}
