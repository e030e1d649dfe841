import type { OperatingSystem } from "./os.ts";
import { marksIn, type ProcessEntry, ProcessTable } from "./process-table.ts";

/** The process table, where `/proc` cannot be read. */
export async function readPs(os: OperatingSystem): Promise<ProcessTable | null> {
  const listing = await os.runTool(psCommand(os.platform));
  return listing === null ? null : parsePs(listing, os.pid);
}

/** Lists every process with its environment after its command. Only Linux gives a session's number. */
export function psCommand(platform: string): string[] {
  const columns = ["pid", "ppid", "pgid", ...platform === "linux" ? ["sid"] : [], "stat", "lstart", "command"];
  const everything = platform === "darwin" ? ["-A", "-E", "-ww"] : ["axeww"];
  return ["/bin/ps", ...everything, ...columns.flatMap((column) => ["-o", `${column}=`])];
}

const PS_ROW = /^ *(\d+) +(\d+) +(\d+) +(?:(\d+) +)?([^\d ]\S*) +\w+ +(\w+ +\d+) +([\d:]+) +(\d{4})\b(.*)/;

export function parsePs(listing: string, hostPid: number): ProcessTable | null {
  const marks = new Map<ProcessEntry, string[]>();
  for (const row of listing.split("\n")) {
    const [, pid, parent, group, session = group, state, day, time, year, rest = ""] = PS_ROW.exec(row) ?? [];
    if (state === undefined || state.startsWith("Z")) continue;
    const start = Date.parse(`${day} ${year} ${time} UTC`);
    marks.set(
      { pid: Number(pid), parent: Number(parent), group: Number(group), session: Number(session), start },
      marksIn(rest),
    );
  }
  const table = new ProcessTable([...marks.keys()], (entry) => marks.get(entry) ?? []);
  return table.byPid.has(hostPid) ? table : null;
}
