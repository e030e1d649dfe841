import type { ByteSource, Exit, Stdio } from "../../backend.ts";
import { copyBytes } from "../../output/bytes.ts";
import { defer, type Deferred, ignore } from "../../promises.ts";
import type { Run } from "../../supervise/run.ts";
import { within } from "../../timer.ts";
import type { System } from "../../system.ts";

/** What joins one stage's stdout to the next one's stdin. */
export interface Link {
  readonly stdout: Stdio;
  readonly stdin: Stdio;
  readonly relay?: (source: ByteSource) => void;
  /** Called once both stages have been launched, or have failed to be. */
  join(from: Run, to: Run): void;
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
  readonly #wasCutOff: Deferred<boolean> = defer();
  #isOpen = true;

  constructor({ read, write }: { readonly read: number; readonly write: number }, system: System) {
    this.stdout = { fd: write };
    this.stdin = { fd: read };
    this.#system = system;
  }

  /** The end of input is held back until the writer's own end is known, to tell which of the two ended the other. */
  join(from: Run, to: Run): void {
    this.#system.closeFile(this.stdin.fd);
    void Promise.all([from.launched, to.launched]).then(async ([writer, reader]) => {
      await Promise.race([writer?.ended, from.interrupted]);
      const readerEnded = Promise.resolve(reader?.ended);
      this.#wasCutOff.resolve(
        isBrokenPipe(writer?.exit) && await within(this.#system.clock, READER_EXIT_MS, readerEnded),
      );
      // When we stop the writer, the reader must not see an end of input that it could take for the true one.
      if (from.interruption) await readerEnded;
      this.close();
    });
  }

  wasCutOff(): Promise<boolean> {
    return this.#wasCutOff.promise;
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
  readonly #ends: Deferred<{ readonly from: Run; readonly to: Run }> = defer();
  #source: ByteSource | undefined;
  #wasCutOff = false;

  readonly relay = (source: ByteSource): void => {
    this.#source = source;
    source.pump((chunk) => this.#pass(copyBytes(chunk))).then(async () => {
      const { from, to } = await this.#ends.promise;
      if (!from.interruption) await to.streams.stdin?.close();
    }, async (error: unknown) => (await this.#ends.promise).to.streams.stdin?.sourceFailed(error));
  };

  join(from: Run, to: Run): void {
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
    to.deadlines.onOutput();
    if (await to.streams.stdin?.write(chunk).then(() => true, ignore)) return;
    // Closing a socket gives its writer an error, where a pipe would give it SIGPIPE.
    this.#wasCutOff ||= (await from.launched)?.isRunning === true;
    await from.kill("SIGPIPE");
    this.close();
  }
}
