import type { AgentOptions } from "node:http";
import { codeOf } from "../../core/fault.ts";
import { isLoopback } from "./printed-ports.ts";
import type { Protocol, Target } from "./targets.ts";

export interface Answer {
  readonly protocol: Protocol;
  /** The status of a GET, or 0 for TCP. */
  readonly status: number;
}

/** What nginx, Apache and Go answer to plain HTTP on a port for HTTPS. Other servers hang up. */
const BAD_REQUEST = 400;

/** Asks a target once. Where HTTP was a guess and is turned away, it tries HTTPS. */
export async function probe(target: Target, host: string, path: string, signal: AbortSignal): Promise<Answer> {
  const ask = async (protocol: Protocol): Promise<Answer> => (
    { protocol, status: await connect({ ...target, protocol }, host, path, signal) }
  );
  const plain = ask(target.protocol);
  const mayBeTls = target.isGuess &&
    await plain.then(({ status }) => status === BAD_REQUEST, (error) => !isRefusal(error) && !signal.aborted);
  if (!mayBeTls) return await plain;
  // A certificate that is refused shows that it is HTTPS, and is what the user needs to hear of.
  return await ask("https").catch((error) =>
    /CERT|SIGNATURE/.test(codeOf(error) ?? "") ? Promise.reject(error) : plain
  );
}

/** Whether the error says that nothing listens. */
export function isRefusal(error: unknown): boolean {
  return /^E(CONNREFUSED|ADDRNOTAVAIL|AFNOSUPPORT|NETUNREACH)$/.test(codeOf(error) ?? "");
}

function connect(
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
