import type { OperatingSystem } from "../os.ts";
import { childrenOf, type ProcessUse, readUse } from "./process-use.ts";

/** Finds what is below a reaper without looking at any other process. While nothing forks, that is one read for each. */
export class TreeWalk {
  readonly #os: OperatingSystem;
  #reaper: ProcessUse | null = null;
  #members: ReadonlyMap<number, ProcessUse> = new Map();
  /** A list of children can miss one that is on its way to a new parent, so each is read once more after a change. */
  #wasForking = true;
  #wasActive = true;

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** The reaper and then its tree. Parents come first, so a child that is collected meanwhile does not count twice. */
  read(reaper: number, isForking: boolean): ProcessUse[] {
    const findsNew = isForking || this.#wasForking;
    this.#wasForking = isForking;
    let members = this.#readFrom([...this.#members.keys()], findsNew);
    const isActive = members.size !== this.#members.size || members.size === 0 ||
      [...members.values()].some(({ pid, activity }) => activity !== this.#members.get(pid)?.activity);
    // Only a tree that has done something can have given the reaper anything new.
    if (isActive || this.#wasActive || isForking) {
      const before = this.#reaper;
      const now = this.#reaper = readUse(reaper, this.#os);
      const orphans = findsNew ? childrenOf({ pid: reaper, threads: 1 }, this.#os) : [];
      const isChanged = now?.activity !== before?.activity || orphans.some((pid) => !members.has(pid));
      if (isChanged) members = this.#readFrom([...members.keys(), ...orphans], findsNew, members);
    }
    [this.#members, this.#wasActive] = [members, isActive];
    return [...this.#reaper ? [this.#reaper] : [], ...members.values()];
  }

  #readFrom(
    pids: readonly number[],
    findsNew: boolean,
    known: ReadonlyMap<number, ProcessUse> = this.#members,
  ): Map<number, ProcessUse> {
    const members = new Map<number, ProcessUse>();
    const queue = new Set(pids);
    for (const pid of queue) {
      const use = readUse(pid, this.#os);
      const isOurs = use &&
        (use.start === known.get(pid)?.start || members.has(use.parent) || use.parent === this.#reaper?.pid);
      if (!isOurs) continue;
      members.set(pid, use);
      if (findsNew && !use.isZombie) { for (const child of childrenOf(use, this.#os)) queue.add(child); }
    }
    return members;
  }
}
