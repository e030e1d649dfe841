import type { Child } from "../core/child.ts";
import type { ProcessEntry, ProcessTable } from "./process-table.ts";

/** The processes that can be proven to be one run's: by ancestry, by session, by mark or by their reaper. */
export class Family {
  /** The child's group, until that has been seen empty: from then on its number may be someone else's. */
  group: number | null;
  /** The child's session and those that members began, on the same terms. */
  readonly sessions: Set<number> = new Set();
  /** What the last look found, by pid. A member stays proven once its parent is gone. */
  members: ReadonlyMap<number, ProcessEntry> = new Map();
  readonly #child: Child | null;
  readonly #leadsSession: boolean;
  readonly #hostPid: number;

  constructor(child: Child | null, leadsSession: boolean, hostPid: number) {
    this.#child = child;
    this.#leadsSession = leadsSession;
    this.#hostPid = hostPid;
    this.group = leadsSession && child ? child.pid : null;
    if (this.group !== null) this.sessions.add(this.group);
  }

  /** Finds the members anew. `wasRunning`: the child was alive when the table was asked for. */
  update(table: ProcessTable, mark: string | null, wasRunning: boolean): ProcessEntry[] {
    const child = this.#child;
    const leader = child && table.byPid.get(child.pid);
    // A lost child's pid may have been reused, unless what has it is still the head of the child's session.
    const isLostLeader = child?.loss && this.#leadsSession && leader?.session === child.pid && this.members.size === 0;
    const isProven = (entry: ProcessEntry): boolean =>
      isAmong(entry, this.members) || (entry === leader && (wasRunning || Boolean(isLostLeader)));
    const roots = [...this.members.keys(), child?.pid ?? 0].flatMap((pid) => table.byPid.get(pid) ?? []).filter(
      isProven,
    );
    for (const session of this.sessions) {
      const head = table.byPid.get(session);
      const isGone = table.inSession(session).length === 0 || (head && !isProven(head));
      if (isGone && !(session === child?.pid && wasRunning)) this.sessions.delete(session);
      else roots.push(...table.inSession(session));
    }
    if (this.group !== null && !this.sessions.has(this.group)) this.group = null;
    if (mark !== null) roots.push(...table.carrying(mark));
    // The reaper is ours, and all that is below it is the run's.
    const reaper = table.byPid.get(child?.reaper?.pid ?? NaN);
    if (reaper) roots.push(reaper);
    const members = [...table.withDescendants(roots.filter(({ pid }) => pid > 1 && pid !== this.#hostPid))]
      .filter((entry) => entry !== reaper);
    this.members = byPid(members);
    for (const { pid, session } of members) if (pid === session) this.sessions.add(session);
    return members;
  }
}

export function byPid(entries: Iterable<ProcessEntry>): Map<number, ProcessEntry> {
  return new Map(Array.from(entries, (entry) => [entry.pid, entry]));
}

/** Whether an earlier scan had this very process, and not only its pid. */
export function isAmong({ pid, start }: ProcessEntry, earlier: ReadonlyMap<number, ProcessEntry>): boolean {
  return earlier.get(pid)?.start === start;
}
