import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { Runner, RunnerOptions } from "../../../core/calls/api.ts";
import { ignore } from "../../../core/promises.ts";

/**
 * Leaves a shell that waits, with no child, for the SIGTERM that adopted processes get when the host dies.
 * A command that is being stopped can write to the folder during the first rm.
 */
const REMOVE_ON_SIGTERM = `mkfifo "$1/fifo" && exec 3<>"$1/fifo" && rm "$1/fifo" && ` +
  `{ (trap 'rm -rf "$1" || rm -rf "$1"; exit' TERM; read -r line <&3) & }`;

interface Folder {
  readonly path: string;
  /** Owns the process that removes it. */
  readonly remover: Runner;
  readonly guarded: Promise<unknown>;
}

/** A temporary folder for state files and logs. It is made when it is needed, and goes with the host. */
export class PrivateFolder {
  readonly #createRunner: (defaults: RunnerOptions) => Runner;
  /** The user that the commands run as, if that is not the host's. */
  readonly #uid: number | undefined;
  #current: Folder | undefined;
  #removed: Promise<void> = Promise.resolve();

  constructor(createRunner: (defaults: RunnerOptions) => Runner, uid: number | undefined) {
    this.#createRunner = createRunner;
    this.#uid = uid;
  }

  /** Resolves once the host's death would remove the folder. */
  async prepare(): Promise<void> {
    await this.#folder().guarded;
  }

  /** Makes a file that only the commands' user can open. The descriptor is the caller's to close. */
  create(name: string): { readonly file: string; readonly fd: number } {
    const file = path.join(this.#folder().path, name);
    const fd = fs.openSync(file, "wx+", 0o600);
    if (this.#uid !== undefined) fs.fchownSync(fd, this.#uid, -1);
    return { file, fd };
  }

  remove(): Promise<void> {
    const folder = this.#current;
    this.#current = undefined;
    return this.#removed = this.#removed.then(async () => {
      await folder?.remover.close().catch(ignore);
      if (folder) fs.rmSync(folder.path, { recursive: true, force: true });
    });
  }

  #folder(): Folder {
    // A command can empty the temporary folder, and another user can then take the name.
    const owner = this.#current && fs.lstatSync(this.#current.path, { throwIfNoEntry: false })?.uid;
    if (this.#current && owner === process.geteuid?.()) return this.#current;
    this.#removed = this.remove().catch(ignore);
    const made = fs.mkdtempSync(path.resolve(os.tmpdir(), "runleash-shell-"));
    if (this.#uid !== undefined) fs.chmodSync(made, 0o711);
    const remover = this.#createRunner({ leftovers: "adopt", stdio: "ignore", cwd: "/", inheritEnv: ["PATH"] });
    const guarded = remover.run(["/bin/sh", "-c", REMOVE_ON_SIGTERM, "sh", made], { check: false });
    return this.#current = { path: made, remover, guarded };
  }
}

/** A file that is gone already, or whose folder a command has locked, is no reason to fail a call. */
export function removeFile(file: string): void {
  try {
    fs.unlinkSync(file);
  } catch { /* See above. */ }
}
