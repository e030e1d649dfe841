import type { AgentOptions } from "node:http";
import type { Target } from "./targets.ts";
import { isLoopback } from "./printed-ports.ts";

/** Connects, and gives the status of a GET, or 0 for TCP. */
export function probe(
  { address, port, protocol }: Target,
  host: string,
  path: string,
  signal: AbortSignal,
): Promise<number> {
  return new Promise((resolve, reject) => {
    const net = process.getBuiltinModule("node:net");
    if (protocol === "tcp") {
      const socket = net.connect({ host: address, port, signal }).on("error", reject).on("connect", () => {
        // Connecting to an unused port of one's own machine can, rarely, connect a socket to itself.
        if (socket.localPort === port && socket.localAddress === socket.remoteAddress) {
          reject(new Error("nothing listens"));
        } else resolve(0);
        socket.destroy();
      });
      return;
    }
    const http = process.getBuiltinModule(protocol === "https" ? "node:https" : "node:http");
    const headers = { "Host": authority(host, port), "Accept": "*/*", "User-Agent": "runleash", "Connection": "close" };
    // A development server's certificate is its own, and on loopback there is nobody else to be.
    const tls = { rejectUnauthorized: !isLoopback(address), ...!net.isIP(host) && { servername: host } };
    const request = http.get({
      host: address,
      port,
      path,
      headers,
      signal,
      // Any other agent may follow the proxy variables.
      agent: new http.Agent({ proxyEnv: {} } as AgentOptions),
      insecureHTTPParser: true,
      ...tls,
    });
    const onAnswer = ({ statusCode = 0 }): void => {
      resolve(statusCode);
      request.destroy();
    };
    request.on("response", onAnswer).on("upgrade", onAnswer).on("error", reject);
  });
}

export function authority(host: string, port: number): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
