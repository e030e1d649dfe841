import { systemProgram } from "../launcher/wrappers.ts";
import { type Spawn, toolRequest } from "../runtime.ts";
import { closeQuietly, fs, isShortage, openEnds, orNull } from "../system/builtins.ts";
import { pollingSource } from "./polling.ts";
import { openEach, type Pipe, type StdioName } from "./real-pipes.ts";

const [FIRST_BATCH, LARGEST_BATCH] = [8, 64];
const MOST_FAILURES = 3;

/**
 * Pipes for output where there is no /proc. A runtime's own pipe ends with the host's interest in it, and then the next
 * write kills a job that was to live on, or a clean-up handler. A named pipe can be given another reader by its path.
 * It is polled, since kqueue on macOS does not report the end of one.
 */
export class NamedPipes {
  readonly #spawn: Spawn;
  readonly #spare: string[] = [];
  #folder: string | null | undefined;
  #refilling: Promise<void> | null = null;
  #made = 0;
  #failuresInARow = 0;

  constructor(spawn: Spawn) {
    this.#spawn = spawn;
  }

  /** A private folder, which the guardian removes. The names of the pipes that are in use begin with `open-`. */
  readonly folder = (): string | null => {
    if (this.#folder !== undefined) return this.#folder;
    const { tmpdir } = process.getBuiltinModule("node:os");
    return this.#folder = orNull(() => fs.mkdtempSync(`${fs.realpathSync(tmpdir())}/runleash-`));
  };

  /** Input keeps the runtime's pipe: opening `/dev/stdin` on a named one that has ended would block. */
  readonly open = (names: readonly StdioName[]): Pipe[] | Promise<Pipe[]> => {
    const outputs = names.filter((name) => name !== "stdin");
    if (outputs.length === 0 || this.#failuresInARow >= MOST_FAILURES || !this.folder()) return [];
    if (this.#spare.length < outputs.length) {
      return (this.#refilling ??= this.#refill().finally(() => this.#refilling = null)).then(() => this.open(names));
    }
    try {
      const pipes = openEach(outputs, (name) => openNamed(name, this.#spare.pop() as string));
      this.#failuresInARow = 0;
      return pipes;
    } catch (error) {
      if (isShortage(error)) throw error;
      // Something has cleared the temporary folder.
      this.#spare.length = 0;
      this.#failuresInARow++;
      return this.open(names);
    }
  };

  async #refill(): Promise<void> {
    const folder = this.folder() as string;
    const count = Math.min(Math.max(this.#made, FIRST_BATCH), LARGEST_BATCH);
    const paths = Array.from({ length: count }, () => `${folder}/${this.#made++}`);
    orNull(() => fs.mkdirSync(folder, 0o700));
    try {
      if (!isPrivate(folder)) throw new Error("Another has taken the folder's name");
      const argv = [systemProgram("mkfifo") ?? "mkfifo", "-m", "600", ...paths];
      const mkfifo = await this.#spawn({ ...toolRequest(argv, "ignore"), stdout: "ignore" });
      if ((await mkfifo.exited).code !== 0) throw new Error("mkfifo failed");
      this.#spare.push(...paths);
    } catch (error) {
      if (isShortage(error)) throw error;
      this.#failuresInARow++;
    }
  }
}

function isPrivate(folder: string): boolean {
  const stats = fs.lstatSync(folder);
  return stats.isDirectory() && stats.uid === process.geteuid?.() && (stats.mode & 0o077) === 0;
}

function openNamed(name: StdioName, spare: string): Pipe {
  const { O_RDONLY, O_WRONLY, O_NONBLOCK } = fs.constants;
  const path = spare.replace(/\d+$/, "open-$&");
  fs.renameSync(spare, path);
  const [read, childEnd] = openEnds(path, O_RDONLY | O_NONBLOCK, O_WRONLY);
  const discard = (): void => {
    closeQuietly(read);
    orNull(() => fs.unlinkSync(path));
  };
  return { name, childEnd, path, attach: (exited) => pollingSource(read, exited, discard), discard };
}
