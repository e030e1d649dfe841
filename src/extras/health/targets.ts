import type { Listener } from "../../core/containment.ts";
import { isLoopback, type PrintedPorts } from "./printed-ports.ts";

/** How a server is probed. */
export type Protocol = "http" | "https" | "tcp";

/** What the caller has said of the server's address. */
export interface Given {
  readonly host: string | undefined;
  readonly port: number | undefined;
  readonly protocol: Protocol | undefined;
}

/** One address to probe. */
export interface Target {
  readonly address: string;
  readonly port: number;
  readonly protocol: Protocol;
  /** Nobody has named the protocol, so it may be HTTPS after all. */
  readonly isGuess: boolean;
  readonly source: "given" | "output" | "socket";
}

/** Without a list of sockets to narrow them down, only the first and the latest printed ports are tried. */
const MOST_UNVERIFIED = 8;

/** The addresses that may be the server now. `listeners` is `null` where the system does not tell. */
export function chooseTargets(given: Given, printed: PrintedPorts, listeners: readonly Listener[] | null): Target[] {
  const at = (port: number, addresses: readonly string[], source: Target["source"]): Target[] =>
    addresses.map((address) => ({
      address,
      port,
      protocol: given.protocol ?? printed.ports.get(port)?.scheme ?? "http",
      isGuess: !(given.protocol ?? printed.ports.get(port)?.scheme),
      source,
    }));
  const reach = (port: number, host: string): string[] =>
    isLoopback(host) ? addressesOf(host, listeners?.filter((listener) => listener.port === port) ?? []) : [host];
  if (given.port !== undefined) return at(given.port, reach(given.port, given.host ?? ""), "given");

  const named = [...printed.ports.values()].filter(({ port }) => !printed.debuggerPorts.has(port));
  if (!listeners) {
    const tried = named.filter((_, index) => index < MOST_UNVERIFIED || index >= named.length - MOST_UNVERIFIED);
    return tried.flatMap(({ port, host }) => at(port, reach(port, given.host ?? host), "output"));
  }
  const portsOf = (
    owner: Listener["owner"],
  ): number[] => [
    ...new Set(
      listeners.filter((each) => each.owner === owner && !printed.debuggerPorts.has(each.port)).map(({ port }) => port),
    ),
  ];
  const targets = (ports: readonly number[], source: Target["source"]): Target[] =>
    ports.flatMap((port) => at(port, reach(port, given.host ?? ""), source));
  const own = portsOf("tree");
  const ownAndPrinted = own.filter((port) => printed.ports.has(port));
  const ownUrls = ownAndPrinted.filter((port) => printed.ports.get(port)?.scheme);
  if (ownAndPrinted.length > 0) return targets(ownUrls.length > 0 ? ownUrls : ownAndPrinted, "output");
  return own.length > 0
    ? targets(own, "socket")
    : targets(portsOf("other").filter((port) => printed.ports.has(port)), "output");
}

/** The loopback addresses at which a connection to the port would reach a listener that counts. */
function addressesOf(host: string, onPort: readonly Listener[]): string[] {
  const bound = onPort.map(({ address }) => address).filter((address) => address.startsWith("127."));
  const addresses = /^127\.|^::1$/.test(host) ? [host] : [...new Set(["127.0.0.1", "::1", ...bound])];
  if (onPort.length === 0) return addresses;
  const best = onPort.some(({ owner }) => owner === "tree") ? "tree" : "other";
  return addresses.filter((address) => {
    // The system prefers an exact match to a wildcard, and `::` takes IPv4 as well.
    const takers = address === "::1" ? [address, "::"] : [address, "0.0.0.0", "::"];
    const taker = takers.find((each) => onPort.some((listener) => listener.address === each));
    return taker !== undefined && onPort.every((listener) => listener.address !== taker || listener.owner === best);
  });
}
