import type { TreeRules } from "../core/containment.ts";
import { guardianScript } from "./guardian-script.ts";
import type { JobControl } from "./job-control.ts";
import { type Helper, type OperatingSystem, SYSTEM_PATH } from "./os.ts";
import { psOfAll, psPlatform } from "./ps.ts";
import { spellingsOf } from "./spared.ts";

/** One run's entry in the guardian's list. */
export interface Guard {
  /** What the run's processes carry: a number of 18 digits. */
  readonly mark: string;
  /** Gives the child's group and pid, each only while it is certain to be the run's. */
  update(group: number | null, pid: number | null): void;
  release(): void;
}

/** Twice this still fits the 32 bits that some shells count in. */
const LONGEST_DELAY_CENTISECONDS = 10 ** 9;
/** When guardians keep dying this soon, the next waits for the next run: one that cannot run must not spin. */
const SHORTEST_LIFE_MS = 100;
const MOST_EARLY_DEATHS = 5;

/** The host's side of the one process that stops every live run if the host dies. */
export class Guardian {
  readonly #os: OperatingSystem;
  readonly #jobControl: JobControl;
  /** The last line for each live run, by slot, to repeat to a replacement. */
  readonly #lines: Map<number, string> = new Map();
  /** Slots are reused, since the script can list its runs only by counting. */
  readonly #freeSlots: number[] = [];
  readonly #hostMark = `${10 ** 9 + Math.floor(Math.random() * 8 * 10 ** 9)}`;
  #runs = 0;
  #helper: Helper | null = null;
  #earlyDeaths = 0;

  constructor(os: OperatingSystem, jobControl: JobControl) {
    this.#os = os;
    this.#jobControl = jobControl;
  }

  /** Lists a run that is about to start. */
  guard(
    { killDelay, containment, spare }: Pick<TreeRules, "killDelay" | "containment" | "spare">,
    isInteractive: boolean,
  ): Guard {
    const slot = this.#freeSlots.pop() ?? this.#lines.size;
    const runMark = `${this.#runs++ % 10 ** 8}`.padStart(8, "0");
    const delay = Math.min(Math.ceil(killDelay / 10), LONGEST_DELAY_CENTISECONDS);
    const names = spellingsOf(spare);
    let isReleased = false;
    const update: Guard["update"] = (group, pid) => {
      const leader = containment === "process" ? pid : group ?? pid;
      const reach = (group !== null && containment !== "process" ? "g" : "") + (pid === null ? "" : "p") +
        (isInteractive ? "i" : "") + (containment === "tree" ? "t" : "-");
      const line = `${slot} ${runMark} ${delay} ${reach} ${leader ?? 0} ${names[0] ? `/${names.join("/")}/` : ""}\n`;
      if (isReleased || this.#lines.get(slot) === line) return;
      this.#lines.set(slot, line);
      if (this.#helper) this.#helper.write(line);
      else this.#start();
    };
    update(null, null);
    const release = (): void => {
      if (isReleased) return;
      isReleased = true;
      this.#lines.delete(slot);
      this.#freeSlots.push(slot);
      this.#helper?.write(`${slot}\n`);
    };
    return { mark: this.#hostMark + runMark, update, release };
  }

  /** Gives the modes to put back on that terminal, should the host die during an interactive run. */
  keepModes(terminal: string, modes: string): void {
    this.#helper?.write(`modes ${terminal} ${modes}\n`);
  }

  #start(): void {
    const os = this.#os;
    const hostPipes = os.hasProc() ? [1, 2].map((fd) => os.readLink(`/proc/self/fd/${fd}`) ?? "") : [];
    const env = { PATH: [SYSTEM_PATH, os.variable("PATH")].filter(Boolean).join(":") };
    const settings = [os.pipeFolder() ?? "", os.isProcOff() ? "" : "/proc", psOfAll(psPlatform(os)).join(" ")];
    const argv = ["/bin/sh", "-c", guardianScript(), "sh", `${os.pid}`, this.#hostMark, ...settings, ...hostPipes];
    const helper = this.#helper = os.startHelper(argv, env, true);
    if (!helper) return;
    const startedAt = os.clock.now();
    helper.write([...this.#lines.values()].join(""));
    this.#jobControl.reportTo(helper.pid);
    void helper.ended.catch(() => null).then(() => {
      this.#helper = null;
      this.#jobControl.reportTo(null);
      this.#earlyDeaths = os.clock.now() - startedAt < SHORTEST_LIFE_MS ? this.#earlyDeaths + 1 : 0;
      if (this.#lines.size > 0 && this.#earlyDeaths <= MOST_EARLY_DEATHS) this.#start();
    });
  }
}
