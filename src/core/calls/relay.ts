import type { ByteSource } from "../backend.ts";
import { copyBytes } from "../output/bytes.ts";
import { defer, type Deferred, ignore } from "../promises.ts";
import type { Supervision } from "../supervise/supervision.ts";

/** Carries bytes from one stage to the next, where the backend has no pipe to join them with. */
export class Relay {
  /** The next stage stopped reading while this one still ran. */
  wasCutOff = false;
  readonly #from: Supervision;
  readonly #to: Deferred<Supervision> = defer();
  #source: ByteSource | undefined;

  constructor(from: Supervision) {
    this.#from = from;
  }

  readonly take = (source: ByteSource): void => {
    this.#source = source;
    source.pump((chunk) => this.#pass(copyBytes(chunk))).then(
      async () => await (await this.#to.promise).stdin?.close(),
      async (error: unknown) => (await this.#to.promise).stdin?.sourceFailed(error),
    );
  };

  to(next: Supervision): void {
    this.#to.resolve(next);
  }

  close(): void {
    this.#source?.cancel();
  }

  async #pass(chunk: Uint8Array): Promise<void> {
    const next = await this.#to.promise;
    next.touch();
    if (await next.stdin?.write(chunk).then(() => true, ignore)) return;
    // Closing a socket gives its writer an error, where a pipe would give it SIGPIPE.
    this.wasCutOff ||= this.#from.child?.isRunning === true;
    await this.#from.kill("SIGPIPE");
    this.close();
  }
}
