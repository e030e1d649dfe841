import type { OperatingSystem } from "./os.ts";
import { marksIn, type ProcessEntry, ProcessTable, valueIn } from "./process-table.ts";

/** The process table, where `/proc` cannot be read. */
export async function readPs(os: OperatingSystem): Promise<ProcessTable | null> {
  const listing = await os.runTool(psCommand(psPlatform(os)));
  return listing === null ? null : parsePs(listing, os.pid);
}

export function psPlatform(os: OperatingSystem): string {
  return os.isProcOff() ? "other" : os.platform;
}

/** Lists every process with its environment after its command. It names no columns yet. */
export function psOfAll(platform: string): string[] {
  return ["/bin/ps", ...platform === "darwin" ? ["-A", "-E", "-ww"] : ["axeww"]];
}

/** Only Linux gives sessions and ignored signals. */
export function psCommand(platform: string): string[] {
  const columns = [
    "pid",
    "ppid",
    "pgid",
    ...platform === "linux" ? ["sid", "ignored"] : [],
    "rss",
    "time",
    "stat",
    "lstart",
    "command",
  ];
  return [...psOfAll(platform), ...columns.flatMap((column) => ["-o", `${column}=`])];
}

const PS_ROW =
  /^ *(\d+) +(\d+) +(\d+) +(?:(\d+) +([\da-f]+) +)?(\d+) +([\d-]+:[\d:.]+) +([^\d ]\S*) +\w+ +(\w+ +\d+) +([\d:]+) +(\d{4})\b(.*)/;

export function parsePs(listing: string, hostPid: number): ProcessTable | null {
  const commands = new Map<ProcessEntry, string>();
  const uses = new Map<number, { cpuMs: number; memory: number }>();
  for (const row of listing.split("\n")) {
    const [
      ,
      pid,
      parent,
      group,
      session = group,
      ignored = "0",
      kibibytes,
      cpuTime = "",
      state,
      day,
      time,
      year,
      command = "",
    ] = PS_ROW.exec(row) ?? [];
    // The `l` marks a process whose other threads run on.
    if (state === undefined || /^Z[^l]*$/.test(state)) continue;
    uses.set(Number(pid), { cpuMs: millisecondsOf(cpuTime), memory: Number(kibibytes) * 1024 });
    commands.set({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      session: Number(session),
      start: Date.parse(`${day} ${year} ${time} UTC`),
      name: /^ *(?:\S*\/)?(\S*)/.exec(command)?.[1] ?? "",
      ignored: parseInt(ignored.slice(-2), 16),
    }, command.trim());
  }
  const commandOf = (entry: ProcessEntry): string => commands.get(entry) ?? "";
  const table = new ProcessTable([...commands.keys()], {
    marksOf: (entry) => marksIn(commandOf(entry)),
    programOf: ({ name }) => name,
    commandOf,
    variableOf: (entry, name) => valueIn(commandOf(entry), name),
    useOf: ({ pid }) => uses.get(pid),
  });
  return table.byPid.has(hostPid) ? table : null;
}

/** `[days-][hours:]minutes:seconds`, where macOS has a fraction of a second too. */
function millisecondsOf(time: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = time.split(/[-:]/).map(Number).reverse();
  return Math.round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000);
}
