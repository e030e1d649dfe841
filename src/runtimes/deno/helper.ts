import { Buffer } from "node:buffer";
import type { ByteSink, Exit, SpawnedProcess } from "../../core/backend.ts";
import type { Helper } from "../../containment/os.ts";
import { ignore } from "../../core/promises.ts";
import { closeQuietly, fs, IS_OLD_DENO, orNull } from "../system/builtins.ts";
import { hasProc } from "./permissions.ts";
import { PIPE_BUF, writeFile } from "../system/files.ts";

/** A write to Deno's own stream is lost if the host dies in the same tick as an earlier one. One to a descriptor is not. */
export class DenoHelper implements Helper {
  readonly pid: number;
  readonly ended: Promise<Exit>;
  /** Settles when what was written has reached the helper, and is `null` once it has. */
  backlog: Promise<void> | null = null;
  readonly #stdin: ByteSink;
  #fd: number | null;

  constructor(helper: SpawnedProcess) {
    helper.unref?.();
    const flags = IS_OLD_DENO ? "a" : fs.constants.O_WRONLY | fs.constants.O_NONBLOCK;
    this.#stdin = helper.stdin as ByteSink;
    this.#fd = hasProc() ? orNull(() => fs.openSync(`/proc/${helper.pid}/fd/0`, flags)) : null;
    this.pid = helper.pid;
    this.ended = helper.exited.finally(() => this.#close());
  }

  write(text: string): void {
    const [fd, bytes] = [this.#fd, Buffer.from(text)];
    const written = fd === null || this.backlog ? 0 : orNull(() => fs.writeSync(fd, bytes.subarray(0, PIPE_BUF))) ?? 0;
    if (written === bytes.length) return;
    const sending = fd === null
      ? this.#stdin.write(bytes)
      : Promise.resolve(this.backlog).then(() => writeFile(fd, bytes.subarray(written), undefined, PIPE_BUF));
    const backlog: Promise<void> = this.backlog = sending.catch(ignore).then(() => {
      if (this.backlog === backlog) this.backlog = null;
    });
  }

  #close(): void {
    const fd = this.#fd;
    this.#fd = null;
    this.#stdin.abort();
    if (fd !== null) void Promise.resolve(this.backlog).then(() => closeQuietly(fd));
  }
}
