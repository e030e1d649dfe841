import type { StreamName } from "../backend.ts";
import { type Interruption, messageOf, quote, startFailure } from "../fault.ts";
import type { Plan } from "../plan/plan.ts";
import type { System } from "../system.ts";

type Name = "stdin" | StreamName;

/** The files that a plan's streams lead to. */
export class Redirects {
  readonly fds: Partial<Record<Name, number>> = {};
  readonly #plan: Plan;
  readonly #system: System;
  #isClosed = false;

  constructor(plan: Plan, system: System) {
    this.#plan = plan;
    this.#system = system;
  }

  get isEmpty(): boolean {
    const { stdin, stdout, stderr } = this.#plan;
    return typeof stdin !== "object" && !stdout.file && !stderr.file;
  }

  /** Input comes first, so that no output file is emptied for a run that cannot start. */
  async open(): Promise<Interruption | null> {
    const { stdin, stdout, stderr } = this.#plan;
    const wanted = [
      typeof stdin === "object" ? { name: "stdin", path: stdin.file, mode: "read" } as const : null,
      stdout.file && { name: "stdout", path: stdout.file.path, mode: stdout.file.append ? "append" : "write" } as const,
      stderr.file && { name: "stderr", path: stderr.file.path, mode: stderr.file.append ? "append" : "write" } as const,
    ];
    for (const { name, path, mode } of wanted.filter((file) => file !== null)) {
      try {
        const fd = await this.#system.openFile(path, mode);
        if (this.#isClosed) {
          this.#system.closeFile(fd);
          break;
        }
        this.fds[name] = fd;
      } catch (error) {
        const message = `Could not open ${quote(path)} for ${name}: ${messageOf(error)}`;
        return startFailure(name === "stdin" ? "input-failed" : "output-failed", message, error);
      }
    }
    return null;
  }

  /** A descriptor that is closed under a write could be another file's by the time the write goes on, so that is awaited. */
  close(pendingWrite?: (name: Name) => Promise<void> | undefined): void {
    this.#isClosed = true;
    for (const [name, fd] of Object.entries(this.fds)) {
      const writing = pendingWrite?.(name as Name);
      if (writing) void writing.then(() => this.#system.closeFile(fd));
      else this.#system.closeFile(fd);
    }
  }
}
