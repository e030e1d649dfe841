import { within } from "../core/timer.ts";
import type { Helper, OperatingSystem } from "./os.ts";
import { hasTerminal } from "./terminal.ts";

const [SUSPENDED, INTERRUPTED] = [20, 21];
/** It reads the guardian's pid, and signals it. It lasts as long as the host, so no key can fall between two of them. */
const TELL_GUARDIAN = `: runleash-job-control
trap '' HUP QUIT TERM
trap 'was_trapped=1; kill -USR1 $guardian' TSTP TTIN TTOU
trap 'was_trapped=1; kill -USR2 $guardian' INT
guardian=$1
while was_trapped=; read -r line || [ -n "$was_trapped" ]; do guardian=\${line:-$guardian}; done`;
/** It answers by its exit code, and is then replaced. */
const TELL_HOST = `: runleash-job-control
trap '' HUP QUIT TERM
trap 'exit ${SUSPENDED}' TSTP TTIN TTOU
trap 'exit ${INTERRUPTED}' INT
read -r line`;
/** How long the exit of a shell that has been signalled may take to reach us. */
const REPORT_MS = 250;

/**
 * Hears Ctrl-Z and Ctrl-C without a signal handler in the host, which would change what they do to it and could not run
 * during a blocking call. The terminal signals the host's whole process group, so two small shells wait in that group.
 */
export class JobControl {
  readonly #os: OperatingSystem;
  #listener: Helper | null = null;
  #messenger: Helper | null = null;
  #suspendedAt = -Infinity;
  #interruptedAt = -Infinity;

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** Starts listening, if the host has a terminal. */
  reportTo(guardian: number | null): void {
    this.#messenger?.write(`${guardian ?? "none"}\n`);
    if (guardian === null || !hasTerminal(this.#os)) return;
    if (!this.#messenger) {
      this.#messenger = this.#os.startHelper(["/bin/sh", "-c", TELL_GUARDIAN, "sh", `${guardian}`], {}, false);
      void this.#messenger?.ended.catch(() => null).then(() => this.#messenger = null);
    }
    if (!this.#listener) this.#listen();
  }

  /** Whether the host has come back from Ctrl-Z since that time. */
  wasSuspendedSince(time: number): boolean {
    return this.#suspendedAt >= time || (this.#os.hasProc() && !this.#isListenerAsleep());
  }

  /** The time since the last Ctrl-C. */
  async sinceInterrupt(): Promise<number> {
    const { clock } = this.#os;
    if (this.#listener && !this.#isListenerAsleep()) {
      await within(
        clock,
        REPORT_MS,
        this.#listener.ended.catch(() => null),
      );
    }
    return clock.now() - this.#interruptedAt;
  }

  /** A signal wakes it at once, so while it sleeps there is no news on its way. */
  #isListenerAsleep(): boolean {
    const os = this.#os;
    return !this.#listener || (os.hasProc() && /\) S /.test(os.readText(`/proc/${this.#listener.pid}/stat`, 64) ?? ""));
  }

  #listen(): void {
    this.#listener = this.#os.startHelper(["/bin/sh", "-c", TELL_HOST], {}, false);
    void this.#listener?.ended.catch(() => null).then((exit) => {
      this.#listener = null;
      // It may be signalled before it has set its traps.
      const isInterrupt = exit?.code === INTERRUPTED || exit?.signal === "SIGINT";
      if (isInterrupt) this.#interruptedAt = this.#os.clock.now();
      if (exit?.code === SUSPENDED) this.#suspendedAt = this.#os.clock.now();
      if (isInterrupt || exit?.code === SUSPENDED) this.#listen();
    });
  }
}
