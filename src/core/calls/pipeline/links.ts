import type { ByteSource, Stdio } from "../../backend.ts";
import { isBrokenPipe } from "../../child.ts";
import type { Tree, Writing } from "../../containment.ts";
import { copyBytes } from "../../output/bytes.ts";
import { defer, type Deferred, ignore } from "../../promises.ts";
import type { Run } from "../../supervise/run.ts";
import type { System } from "../../system.ts";

/** What joins one stage's stdout to the next one's stdin. */
export interface Link {
  readonly stdout: Stdio;
  readonly stdin: Stdio;
  readonly relay?: (source: ByteSource) => void;
  /** Whether the writing stage ended because the next one had stopped reading. */
  readonly wasCutOff: boolean;
  /** Resolved once the writing stage and its leftovers are done. Only then is it known whether its output is whole. */
  readonly writerFinished: Deferred;
  /** Called once both stages have been launched, or have failed to be. */
  join(from: Run, to: Run): void;
  /** Looks at what the writing stage's leftovers send. */
  probe(tree: Tree): Writing;
  close(): void;
}

/** A real pipe, whose bytes never pass through the host. */
export class PipeLink implements Link {
  readonly stdout: { readonly fd: number };
  readonly stdin: { readonly fd: number };
  readonly writerFinished: Deferred = defer();
  wasCutOff = false;
  readonly #system: System;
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
      this.wasCutOff = isBrokenPipe(writer?.exit) && !to.holds(this.stdout.fd);
      await this.writerFinished.promise;
      // When we stop the writer, the reader must not see an end of input that it could take for the true one.
      if (from.interruption) await reader?.ended;
      this.close();
    });
  }

  probe(tree: Tree): Writing {
    return tree.writingTo?.(this.stdout.fd) ?? { bytes: 0, isBlocked: false };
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
  readonly writerFinished: Deferred = defer();
  wasCutOff = false;
  readonly #ends: Deferred<{ readonly from: Run; readonly to: Run }> = defer();
  #source: ByteSource | undefined;
  #bytes = 0;
  #isPassing = false;

  readonly relay = (source: ByteSource): void => {
    this.#source = source;
    source.pump((chunk) => this.#pass(copyBytes(chunk))).then(async () => {
      const { from, to } = await this.#ends.promise;
      // A writer that closes its stdout and works on has said all. One that has exited may yet have a leftover cut.
      if (!(await from.launched)?.isRunning) await this.writerFinished.promise;
      if (!from.interruption) await to.streams.stdin?.close();
    }, async (error: unknown) => (await this.#ends.promise).to.streams.stdin?.sourceFailed(error));
  };

  join(from: Run, to: Run): void {
    this.#ends.resolve({ from, to });
  }

  probe(): Writing {
    return { bytes: this.#bytes, isBlocked: this.#isPassing };
  }

  close(): void {
    this.#source?.cancel();
  }

  async #pass(chunk: Uint8Array): Promise<void> {
    const { from, to } = await this.#ends.promise;
    to.deadlines.onOutput(chunk.length);
    this.#bytes += chunk.length;
    this.#isPassing = true;
    const isTaken = await to.streams.stdin?.write(chunk).then(() => true, ignore);
    this.#isPassing = false;
    if (isTaken) return;
    // Closing a socket gives its writer an error, where a pipe would give it SIGPIPE.
    this.wasCutOff ||= (await from.launched)?.isRunning === true;
    await from.kill("SIGPIPE");
    this.close();
  }
}
