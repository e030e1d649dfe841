import type { OperatingSystem } from "../os.ts";
import { probePid, readNewestPid } from "../proc.ts";
import type { ProcessEntry } from "../process-table.ts";

/** The processes and threads that the machine has started since the last look. */
export interface Forks {
  /** Those that were looked at and still live, oldest first. */
  readonly seen: readonly ProcessEntry[];
  /** How many others there were, which may be any tree's. It is `NaN` if they could not be counted. */
  readonly unseen: number;
}

/** Once in this time, new pids are left unseen. Each tree is then walked, which finds any that a probe has missed. */
const WALK_ALL_MS = 10_000;

/** Tells whose the new processes are, so that other programs' forks do not make every tree be walked again. */
export class ForkWatch {
  readonly #os: OperatingSystem;
  #newest = NaN;
  #walkedAllAt = -Infinity;
  /** A pid is handed out a moment before its process shows, so each is tried twice. */
  #missing: readonly number[] = [];

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  read(now: number, mostProbes: number): Forks {
    const [before, newest] = [this.#newest, this.#newest = readNewestPid(this.#os)];
    const count = newest > 0 && newest >= before ? newest - before : NaN;
    const probes = count <= mostProbes && now - this.#walkedAllAt < WALK_ALL_MS ? count : 0;
    if (probes !== count) this.#walkedAllAt = now;
    const seen = this.#missing.flatMap((pid) => probePid(pid, this.#os) ?? []);
    const missing: number[] = this.#missing = [];
    for (let pid = before + 1; pid <= before + probes; pid++) {
      const entry = probePid(pid, this.#os);
      if (entry) seen.push(entry);
      else missing.push(pid);
    }
    return { seen, unseen: count - probes };
  }
}
