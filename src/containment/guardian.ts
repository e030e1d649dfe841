import type { TreeRules } from "../core/containment.ts";
import { guardianScript } from "./guardian-script.ts";
import type { Helper, OperatingSystem } from "./os.ts";

/** One run's entry in the guardian's list. */
export interface Guard {
  /** What the run's processes carry. */
  readonly mark: string;
  /** Gives the child's group and pid, each only while it is certain to be the run's. */
  update(group: number | null, pid: number | null): void;
  release(): void;
}

/** The longest that every `sleep` accepts. */
const LONGEST_DELAY_SECONDS = 2 ** 31 - 1;
/** When guardians keep dying this soon, the next waits for the next run: one that cannot run must not spin. */
const SHORTEST_LIFE_MS = 100;
const MOST_EARLY_DEATHS = 5;
const SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin";

/** The host's side of the one process that stops every live run if the host dies. */
export class Guardian {
  readonly #os: OperatingSystem;
  /** The last line for each live run, to repeat to a replacement. */
  readonly #lines: Map<string, string> = new Map();
  readonly #hostId = [0, 1].map(() => Math.floor(Math.random() * 36 ** 6).toString(36).padStart(6, "0")).join("");
  #runs = 0;
  #helper: Helper | null = null;
  #earlyDeaths = 0;

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** Lists a run that is about to start. */
  guard({ killDelay, containment }: TreeRules): Guard {
    // The name is short, since a shell reads a byte at a time.
    const name = (this.#runs++).toString(36);
    const delay = Math.min(Math.round(killDelay) / 1000, LONGEST_DELAY_SECONDS);
    let isReleased = false;
    const update: Guard["update"] = (group, pid) => {
      if (isReleased) return;
      const leader = containment === "process" ? pid : group ?? pid;
      const reach = (group !== null && containment !== "process" ? "g" : "") + (pid === null ? "" : "p") +
        (containment === "tree" ? "t" : "-");
      const line = `${name} ${delay} ${reach} ${leader ?? 0}\n`;
      this.#lines.set(name, line);
      if (this.#helper) this.#helper.write(line);
      else this.#start();
    };
    update(null, null);
    const release = (): void => {
      isReleased = true;
      if (this.#lines.delete(name)) this.#helper?.write(`${name}\n`);
    };
    return { mark: `${this.#hostId}${name}_`, update, release };
  }

  #start(): void {
    const os = this.#os;
    const hostPipes = os.hasProc() ? [1, 2].map((fd) => os.readLink(`/proc/self/fd/${fd}`) ?? "") : [];
    const env = { PATH: [SYSTEM_PATH, os.variable("PATH")].filter(Boolean).join(":") };
    const argv = ["/bin/sh", "-c", guardianScript(), "sh", this.#hostId, ...hostPipes];
    const helper = this.#helper = os.startHelper(argv, env);
    if (!helper) return;
    const startedAt = os.clock.now();
    helper.write([...this.#lines.values()].join(""));
    void helper.ended.then(() => {
      this.#helper = null;
      this.#earlyDeaths = os.clock.now() - startedAt < SHORTEST_LIFE_MS ? this.#earlyDeaths + 1 : 0;
      if (this.#lines.size > 0 && this.#earlyDeaths <= MOST_EARLY_DEATHS) this.#start();
    });
  }
}
