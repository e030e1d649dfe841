import { within } from "../core/timer.ts";
import type { Helper, OperatingSystem } from "./os.ts";
import { hasTerminal } from "./terminal.ts";

const [SUSPENDED, INTERRUPTED] = [20, 21];
/**
 * It reads the guardian's pid. It tells the guardian by a signal, and the host by its exit code. A host in a blocking
 * call cannot replace it, so a subshell listens on until the host has seen the exit and closed the pipe.
 */
const SCRIPT = `: runleash-job-control
listen() {
  trap "was_trapped=1; kill -USR1 \\$guardian; $1 ${SUSPENDED}" TSTP TTIN TTOU
  trap "was_trapped=1; kill -USR2 \\$guardian; $1 ${INTERRUPTED}" INT
  while was_trapped=; read -r line || [ -n "$was_trapped" ]; do guardian=\${line:-$guardian}; done
}
report() { listen : <&3 & exit $1; }
trap '' HUP QUIT TERM
exec 3<&0
listen report`;
/** How long the exit of a shell that has been signalled may take to reach us. */
const REPORT_MS = 250;

/**
 * Hears Ctrl-Z and Ctrl-C without a signal handler in the host, which would change what they do to it and could not run
 * during a blocking call. The terminal signals the host's whole process group, so a small shell waits in that group.
 */
export class JobControl {
  readonly #os: OperatingSystem;
  #listener: Helper | null = null;
  #guardian: number | null = null;
  #suspendedAt = -Infinity;
  #interruptedAt = -Infinity;

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** Starts listening, if the host has a terminal. */
  reportTo(guardian: number | null): void {
    this.#guardian = guardian;
    if (!this.#listener && guardian !== null && hasTerminal(this.#os)) this.#start();
    this.#listener?.write(`${guardian ?? "none"}\n`);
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

  #start(): void {
    this.#listener = this.#os.startHelper(["/bin/sh", "-c", SCRIPT], {}, false);
    void this.#listener?.ended.catch(() => null).then((exit) => {
      this.#listener = null;
      // It may be signalled before it has set its traps.
      const isInterrupt = exit?.code === INTERRUPTED || exit?.signal === "SIGINT";
      if (isInterrupt) this.#interruptedAt = this.#os.clock.now();
      if (exit?.code === SUSPENDED) this.#suspendedAt = this.#os.clock.now();
      if (isInterrupt || exit?.code === SUSPENDED) this.reportTo(this.#guardian);
    });
  }
}
