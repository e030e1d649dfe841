import fs from "node:fs";
import { show } from "../../../core/fault.ts";
import { maskText } from "../../../core/output/secrets/masker.ts";
import { within } from "../../../core/timer.ts";
import { type Settled, settledBy } from "../ending.ts";
import { HINTS, refusal, type ShellAnswer, withHints } from "./answer.ts";
import { finalState, type Job, type Wait } from "./job.ts";
import { Jobs } from "./jobs.ts";
import { type JobRequest, launchJob, type ShellContext } from "./launch.ts";
import type { SavedState } from "./saved-state.ts";
import { StateFile } from "./state-file.ts";
import { changedVariables, ShellState, type Snapshot } from "./state.ts";

/** Calls that a model sent together arrive within this time. */
const BATCH_MS = 50;
const LEAST_QUEUE_MS = 10_000;
const DIRECTORY_FAULTS = ["cwd-not-found", "cwd-rejected", "not-executable"];

/** One agent's shell: its directory and variables, its jobs and its logs. */
export class ShellSession {
  readonly #context: ShellContext;
  readonly #state: ShellState;
  readonly #jobs: Jobs;
  /** Ids from before a restart of the host must not name new jobs. */
  readonly #idPrefix = Math.random().toString(36).slice(2, 5);
  #commands = 0;
  #isClosed = false;

  constructor(context: ShellContext) {
    this.#context = context;
    this.#state = new ShellState(context.config.settings);
    this.#jobs = new Jobs(context.config, context.clock);
  }

  async run(command: string, hasTerminal: boolean, wait: Wait): Promise<ShellAnswer> {
    const release = await this.#jobs.reserve(Math.max(wait.waitMs, LEAST_QUEUE_MS), wait.signal);
    try {
      this.#refuseIfClosed();
      await this.#context.folder.prepare();
      this.#refuseIfClosed();
      const id = `${this.#idPrefix}-${++this.#commands}`;
      const stateFile = new StateFile(this.#context.folder, `${id}.state`);
      const request = { id, command, hasTerminal, snapshot: this.#state.snapshot(hasTerminal), stateFile };
      const job = await launchJob(this.#context, request).catch((thrown: unknown) => {
        stateFile.remove();
        return settledBy(thrown);
      });
      if ("result" in job) return await this.#explainStartFailure(job, request.snapshot.cwd);
      return await this.#attend(job, request, wait).finally(() => void job.ended.then(() => stateFile.remove()));
    } finally {
      release();
    }
  }

  async poll(id: string, input: string | undefined, wait: Wait): Promise<ShellAnswer> {
    this.#refuseIfClosed();
    const job = this.#jobs.find(id);
    if (!job) return this.#refuseUnknown(id);
    if (input !== undefined && !wait.signal?.aborted) job.type(input);
    await job.waitForNews(wait);
    // Nobody may read this answer, so the output stays for the next.
    if (wait.signal?.aborted) return { ...refusal("The call was cancelled, but not the job", "running"), job_id: id };
    const lacksEnter = input !== undefined && /^\P{Cc}+$/u.test(input) && !job.settled && !job.output.isTakenOver;
    return withHints({ ...await job.answer(), job_id: id }, lacksEnter && HINTS.noEnter);
  }

  async stop(id: string): Promise<ShellAnswer> {
    this.#refuseIfClosed();
    const job = this.#jobs.find(id);
    if (!job) return this.#refuseUnknown(id);
    await job.stop();
    return { ...await job.answer(), job_id: id };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#context.runner.close().finally(() => this.#context.folder.remove());
  }

  /** Stays with a new command until it has ended or become a job. */
  async #attend(job: Job, { hasTerminal, snapshot, stateFile }: JobRequest, wait: Wait): Promise<ShellAnswer> {
    const holdsTerminal = (): boolean => hasTerminal && typeof stateFile.read()?.exitCode === "number";
    // A shell whose background jobs have all ended says the same, for a moment.
    let heldLooks = 0;
    await job.wait({ ...wait, until: () => holdsTerminal() && ++heldLooks > 2 });
    if (wait.signal?.aborted && !job.settled) {
      await job.stop();
      job.log.remove();
      const { log_file: _, hint: __, ...answer } = await job.answer();
      return { ...answer, error: "The call was cancelled, so its command was stopped" };
    }

    const hasEnded = job.settled ? finalState(job.settled).status === "success" : holdsTerminal();
    const saved = hasEnded ? stateFile.read() : null;
    if (saved) this.#state.update(snapshot, saved);
    const moved = saved && !fs.existsSync(saved.cwd) && this.#leave(saved.cwd, "is gone");
    if (!job.settled && !saved) void job.ended.then(() => job.lastHint = unkeptChanges(snapshot, stateFile.read()));
    if (!job.settled) this.#jobs.add(job);
    else if (job.log.file) this.#jobs.retire(job);
    const answer = await job.answer();
    if (saved && answer.status === "running") return withHints({ ...answer, hint: heldHint(saved.exitCode) }, moved);
    return withHints(answer, moved, hasEnded && !saved && HINTS.stateLost);
  }

  /** A command is never run in another directory than the model believes, where `rm -r *` would do harm. */
  async #explainStartFailure(settled: Settled, cwd: string): Promise<ShellAnswer> {
    const answer = { ...finalState(settled), exit_code: null };
    const code = settled.result.fault?.code ?? "";
    if (code === "terminal-unavailable") return withHints(answer, HINTS.noTerminal);
    if (!DIRECTORY_FAULTS.includes(code)) return answer;
    await within(this.#context.clock, BATCH_MS);
    const moved = this.#leave(cwd, code === "cwd-not-found" ? "is gone" : "cannot be used");
    return withHints(answer, moved && `Nothing was run. ${moved} Send the command again if it suits that one.`);
  }

  #leave(cwd: string, why: string): string | null {
    this.#state.leave(cwd);
    const { secrets = [] } = this.#context.config.settings;
    const [from, to] = [cwd, this.#state.cwd].map((folder) => show(maskText(folder, secrets)));
    return from === to ? null : `The directory ${from} ${why}, so the shell is now in ${to}.`;
  }

  #refuseUnknown(id: string): ShellAnswer {
    return refusal(this.#jobs.whyUnknown(id), id === "" ? "runtime_error" : "not_found");
  }

  #refuseIfClosed(): void {
    if (this.#isClosed) throw new Error("The shell has been closed, and runs nothing more");
  }
}

function heldHint(exitCode: number | null): string {
  return `The command ended with code ${exitCode}, and its background jobs still use the terminal. ${HINTS.running}`;
}

function unkeptChanges(before: Snapshot, after: SavedState | null): string | undefined {
  if (after && (after.cwd !== before.cwd || changedVariables(before, after).length > 0)) return HINTS.changesUnkept;
}
