import type { Containment } from "../plan/options.ts";
import { type Helper, perSystem, type System } from "../system.ts";
import { guardianScript } from "./guardian-script.ts";

/** What the guardian needs to stop one run without the host. */
export interface Ward {
  readonly killDelay: number;
  readonly containment: Containment;
  /** The child's group, while that is certain to be the run's. */
  readonly group: number | null;
  /** The child's pid, on the same terms. */
  readonly pid: number | null;
}

/** The longest that every `sleep` accepts. */
const LONGEST_DELAY_SECONDS = 2 ** 31 - 1;
/** When guardians keep dying this soon, the next waits for the next run: one that cannot run must not spin. */
const SHORTEST_LIFE_MS = 100;
const MOST_EARLY_DEATHS = 5;
const SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin";

/** The host's side of the one process that stops every live run if the host dies. */
export class Guardian {
  readonly #system: System;
  /** The last entry for each live run, to repeat to a replacement. */
  readonly #entries: Map<string, string> = new Map();
  readonly #hostId = [0, 1].map(() => Math.floor(Math.random() * 36 ** 6).toString(36).padStart(6, "0")).join("");
  #runs = 0;
  #helper: Helper | null = null;
  #earlyDeaths = 0;

  private constructor(system: System) {
    this.#system = system;
  }

  static readonly of: (system: System) => Guardian = perSystem((system) => new Guardian(system));

  /** A name for one run. It is short, since a shell reads a byte at a time. */
  newName(): string {
    return (this.#runs++).toString(36);
  }

  /** What the run's processes carry. It has an ending, so that none is part of another. */
  markOf(name: string): string {
    return `${this.#hostId}${name}_`;
  }

  guard(name: string, { killDelay, containment, group, pid }: Ward): void {
    const leader = containment === "process" ? pid : group ?? pid;
    const reach = (group !== null && containment !== "process" ? "g" : "") + (pid === null ? "" : "p") +
      (containment === "tree" ? "t" : "-");
    const entry = `${Math.min(Math.round(killDelay) / 1000, LONGEST_DELAY_SECONDS)} ${reach} ${leader ?? 0}`;
    this.#entries.set(name, entry);
    if (this.#helper) this.#helper.tell(name, entry);
    else this.#start();
  }

  release(name: string): void {
    if (this.#entries.delete(name)) this.#helper?.tell(name, "");
  }

  #start(): void {
    const system = this.#system;
    if (system.platform === "win32") return;
    const hostPipes = system.hasProc() ? [1, 2].map((fd) => system.readLink(`/proc/self/fd/${fd}`) ?? "") : [];
    const env = { PATH: [SYSTEM_PATH, system.variable("PATH")].filter(Boolean).join(":") };
    const argv = ["/bin/sh", "-c", guardianScript(), "sh", this.#hostId, ...hostPipes];
    const helper = this.#helper = system.startHelper(argv, env);
    if (!helper) return;
    const bornAt = system.clock.now();
    for (const [name, entry] of this.#entries) helper.tell(name, entry);
    void helper.ended.then(() => {
      this.#helper = null;
      this.#earlyDeaths = system.clock.now() - bornAt < SHORTEST_LIFE_MS ? this.#earlyDeaths + 1 : 0;
      if (this.#entries.size > 0 && this.#earlyDeaths <= MOST_EARLY_DEATHS) this.#start();
    });
  }
}
