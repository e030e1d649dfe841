import type { ByteSource, Exit, Stdio } from "../../backend.ts";
import { copyBytes } from "../../output/bytes.ts";
import { defer, type Deferred, ignore } from "../../promises.ts";
import type { Supervision } from "../../supervise/supervision.ts";
import { within } from "../../timer.ts";
import type { System } from "../../system.ts";

/** What joins one stage's stdout to the next one's stdin. */
export interface Link {
  readonly stdout: Stdio;
  readonly stdin: Stdio;
  readonly relay?: (source: ByteSource) => void;
  /** Called once both stages have been launched, or have failed to be. */
  join(from: Supervision, to: Supervision): void;
  /** Whether the writing stage, which has ended, did so because the next one had stopped reading. */
  wasCutOff(): boolean | Promise<boolean>;
  close(): void;
}

/** How a shell reports a death by SIGPIPE. */
const SIGPIPE_EXIT_CODE = 141;
/** A program closes its input a moment before it exits. */
const READER_EXIT_MS = 1000;

function isBrokenPipe(exit: Exit | null | undefined): boolean {
  return exit?.signal === "SIGPIPE" || exit?.code === SIGPIPE_EXIT_CODE;
}

/** A real pipe, whose bytes never pass through the host. */
export class PipeLink implements Link {
  readonly stdout: { readonly fd: number };
  readonly stdin: { readonly fd: number };
  readonly #system: System;
  readonly #verdict: Deferred<boolean> = defer();
  #isOpen = true;

  constructor({ read, write }: { readonly read: number; readonly write: number }, system: System) {
    this.stdout = { fd: write };
    this.stdin = { fd: read };
    this.#system = system;
  }

  /** The end of input is held back until the writer's own end is known, to tell which of the two ended the other. */
  join(from: Supervision, to: Supervision): void {
    this.#system.closeFile(this.stdin.fd);
    void Promise.race([from.child?.ended, from.reasons.any]).then(async () => {
      const isSuspect = isBrokenPipe(from.child?.exit);
      this.#verdict.resolve(
        isSuspect && await within(this.#system.clock, READER_EXIT_MS, Promise.resolve(to.child?.ended)),
      );
      // When we step in, the reader is signalled without ever seeing an end that it could take for a true one.
      if (from.reasons.first) await to.child?.ended;
      this.close();
    });
  }

  wasCutOff(): Promise<boolean> {
    return this.#verdict.promise;
  }

  close(): void {
    if (this.#isOpen) this.#system.closeFile(this.stdout.fd);
    this.#isOpen = false;
  }
}

/** Carries the bytes through the host, where there is no pipe or their coming has to be seen. */
export class RelayLink implements Link {
  readonly stdout: Stdio = "pipe";
  readonly stdin: Stdio = "pipe";
  readonly #ends: Deferred<{ readonly from: Supervision; readonly to: Supervision }> = defer();
  #source: ByteSource | undefined;
  #wasCutOff = false;

  readonly relay = (source: ByteSource): void => {
    this.#source = source;
    source.pump((chunk) => this.#pass(copyBytes(chunk))).then(async () => {
      const { from, to } = await this.#ends.promise;
      if (!from.reasons.first) await to.stdin?.close();
    }, async (error: unknown) => (await this.#ends.promise).to.stdin?.sourceFailed(error));
  };

  join(from: Supervision, to: Supervision): void {
    this.#ends.resolve({ from, to });
  }

  wasCutOff(): boolean {
    return this.#wasCutOff;
  }

  close(): void {
    this.#source?.cancel();
  }

  async #pass(chunk: Uint8Array): Promise<void> {
    const { from, to } = await this.#ends.promise;
    to.touch();
    if (await to.stdin?.write(chunk).then(() => true, ignore)) return;
    // Closing a socket gives its writer an error, where a pipe would give it SIGPIPE.
    this.#wasCutOff ||= from.child?.isRunning === true;
    await from.kill("SIGPIPE");
    this.close();
  }
}
