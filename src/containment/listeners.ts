import type { Listener } from "../core/containment.ts";
import type { OperatingSystem } from "./os.ts";
import { descriptorsOf, fileAt } from "./pipes.ts";
import type { ProcessEntry } from "./process-table.ts";

/** The processes of a run, and all those that started after its child. `null` once the child is gone. */
type FindOwners = () => Promise<Record<"tree" | "younger", Iterable<ProcessEntry>> | null>;

/** The kernel takes milliseconds to list sockets, so they are listed again only when their count changes, or this often. */
const RELIST_MS = 200;
const LISTEN = "0A";

/** The machine's listening sockets and who owns them, on Linux. */
export class Listeners {
  readonly #os: OperatingSystem;
  readonly #findOwners: FindOwners;
  readonly #owners: Map<string, Listener["owner"]> = new Map();
  #listeners: readonly Listener[] | null = null;
  #counts = "";
  #listedAt = -Infinity;

  constructor(findOwners: FindOwners, os: OperatingSystem) {
    this.#findOwners = findOwners;
    this.#os = os;
  }

  /** Gives `null` where the system does not tell. */
  async current(mustBeFresh: boolean): Promise<readonly Listener[] | null> {
    const os = this.#os;
    if (!os.hasProc()) return null;
    const counts = ["sockstat", "sockstat6"].map((file) =>
      /TCP6?: inuse \d+/.exec(os.readText(`/proc/net/${file}`) ?? "")
    ).join();
    if (!mustBeFresh && counts === this.#counts && os.clock.now() - this.#listedAt < RELIST_MS) {
      return this.#listeners;
    }
    const tables = ["tcp", "tcp6"].map((file) => os.readText(`/proc/net/${file}`));
    if (tables[0] === null) return null;
    const sockets = tables.flatMap((table) => parseListeners(table ?? ""));
    const unknown = sockets.filter(({ inode }) => !this.#owners.has(inode)).map(({ inode }) => inode);
    if (unknown.length > 0) await this.#assignOwners(unknown, this.#listeners === null);
    this.#counts = counts;
    this.#listedAt = os.clock.now();
    return this.#listeners = sockets.map(({ address, port, inode }) => ({
      address,
      port,
      owner: this.#owners.get(inode) ?? "older",
    }));
  }

  async #assignOwners(inodes: readonly string[], wereThereAtFirst: boolean): Promise<void> {
    const owners = await this.#findOwners();
    if (!owners) return;
    const ofTree = this.#socketsOf(owners.tree);
    const ofYounger = wereThereAtFirst ? this.#socketsOf(owners.younger) : null;
    for (const inode of inodes) {
      const socket = `socket:[${inode}]`;
      this.#owners.set(inode, ofTree.has(socket) ? "tree" : ofYounger?.has(socket) === false ? "older" : "other");
    }
  }

  #socketsOf(processes: Iterable<ProcessEntry>): Set<string | null> {
    const os = this.#os;
    return new Set([...processes].flatMap(({ pid }) => descriptorsOf(pid, os).map((fd) => fileAt(pid, fd, os))));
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
