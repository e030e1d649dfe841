import { perSystem, type System } from "../system.ts";
import { readStat } from "./process-table.ts";

/** Beyond this many pids, listing those that exist is cheaper than trying each. */
const MOST_TRIED = 64;
const MOST_REMEMBERED = 4096;

const leadersOn = perSystem(() => new Set<number>());

/** Notes a child with a session of its own, which no other run then needs to look at. */
export function noteLeader(pid: number, system: System): void {
  const leaders = leadersOn(system);
  if (leaders.size >= MOST_REMEMBERED) leaders.clear();
  leaders.add(pid);
}

/**
 * Whether a session has a member outside its first group, such as a job under timeout(1). No signal can ask that. But
 * Linux hands out pids in order, so only those since the leader's need a look, and mostly there are none.
 */
export function sessionHasNewcomers(session: number, system: System): boolean {
  if (!system.hasProc()) return false;
  const newest = Number(system.readText("/proc/loadavg", 128)?.split(" ")[4]);
  if (newest === session) return false;
  const leaders = leadersOn(system);
  const untried: number[] = [];
  for (let pid = session + 1; pid <= newest && untried.length <= MOST_TRIED; pid++) {
    if (!leaders.has(pid)) untried.push(pid);
  }
  const isNewer = (pid: number): boolean =>
    newest > session ? pid > session && pid <= newest : pid > session || pid <= newest;
  const pids = newest > session && untried.length <= MOST_TRIED
    ? untried.filter((pid) => system.inspect(`/proc/${pid}`))
    : (system.listDirectory("/proc") ?? []).map(Number).filter((pid) => isNewer(pid) && !leaders.has(pid));
  return pids.some((pid) => readStat(pid, system)?.session === session);
}
