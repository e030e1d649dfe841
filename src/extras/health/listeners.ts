import { type ProcessEntry, readProcessTable } from "../../core/supervise/process-table.ts";
import type { System } from "../../core/system.ts";

/** A listening TCP socket of this machine. */
export interface Listener {
  /** The loopback address that it is bound to, or `0.0.0.0` or `::`. */
  readonly address: string;
  readonly port: number;
  /** `older`: it was there before the server. `other`: it came later, as a container's forwarded port does. */
  readonly owner: "tree" | "older" | "other";
}

/** The kernel takes milliseconds to list sockets, so they are listed again only when their count changes, or this often. */
const RELIST_MS = 200;
const LISTEN = "0A";

/** The machine's listening sockets and who owns them, on Linux. */
export class Listeners {
  readonly #system: System;
  readonly #pid: number;
  readonly #owners: Map<string, Listener["owner"]> = new Map();
  #listeners: readonly Listener[] | null = null;
  #counts = "";
  #listedAt = -Infinity;

  constructor(pid: number, system: System) {
    this.#pid = pid;
    this.#system = system;
  }

  /** Gives `null` where the system does not tell. */
  async current(mustBeFresh: boolean): Promise<readonly Listener[] | null> {
    const system = this.#system;
    if (!system.hasProc()) return null;
    const counts = ["sockstat", "sockstat6"].map((file) =>
      /TCP6?: inuse \d+/.exec(system.readText(`/proc/net/${file}`) ?? "")
    ).join();
    if (!mustBeFresh && counts === this.#counts && system.clock.now() - this.#listedAt < RELIST_MS) {
      return this.#listeners;
    }
    const tables = ["tcp", "tcp6"].map((file) => system.readText(`/proc/net/${file}`));
    if (tables[0] === null) return null;
    const sockets = tables.flatMap((table) => parseListeners(table ?? ""));
    const unknown = sockets.filter(({ inode }) => !this.#owners.has(inode)).map(({ inode }) => inode);
    if (unknown.length > 0) await this.#findOwners(unknown, this.#listeners === null);
    this.#counts = counts;
    this.#listedAt = system.clock.now();
    return this.#listeners = sockets.map(({ address, port, inode }) => ({
      address,
      port,
      owner: this.#owners.get(inode) ?? "older",
    }));
  }

  async #findOwners(inodes: readonly string[], wereThereAtFirst: boolean): Promise<void> {
    const table = await readProcessTable(this.#system);
    const leader = table?.byPid.get(this.#pid);
    if (!table || !leader) return;
    const marked = table.carrying(table.marksOf(leader)?.at(-1) ?? "");
    const ofTree = this.#socketsOf(table.withDescendants([leader, ...marked]));
    const isYounger = ({ start, pid }: ProcessEntry): boolean =>
      start > leader.start || (start === leader.start && pid > leader.pid);
    const ofYounger = wereThereAtFirst ? this.#socketsOf([...table.byPid.values()].filter(isYounger)) : null;
    for (const inode of inodes) {
      const socket = `socket:[${inode}]`;
      this.#owners.set(inode, ofTree.has(socket) ? "tree" : ofYounger?.has(socket) === false ? "older" : "other");
    }
  }

  #socketsOf(processes: Iterable<ProcessEntry>): Set<string | null> {
    const system = this.#system;
    return new Set(
      [...processes].flatMap(({ pid }) =>
        (system.listDirectory(`/proc/${pid}/fd`) ?? []).map((fd) => system.readLink(`/proc/${pid}/fd/${fd}`))
      ),
    );
  }
}

/** The rows of /proc/net/tcp or tcp6 that listen where loopback can reach them. Addresses are little-endian words. */
function parseListeners(table: string): { address: string; port: number; inode: string }[] {
  return table.split("\n").flatMap((row) => {
    const [, local = "", , state, , , , , , inode = ""] = row.trim().split(/\s+/);
    const [hex = "", port = ""] = local.split(":");
    const address = state === LISTEN ? addressOf(hex) : null;
    return address ? [{ address, port: parseInt(port, 16), inode }] : [];
  });
}

function addressOf(hex: string): string | null {
  if (/^0{32}$/.test(hex)) return "::";
  if (/^0{24}01000000$/.test(hex)) return "::1";
  const [, v4] = /^(?:0{16}FFFF0000)?(0{8}|\w{6}7F)$/.exec(hex) ?? [];
  return v4?.match(/../g)?.reverse().map((byte) => parseInt(byte, 16)).join(".") ?? null;
}
