import type { Buffer } from "node:buffer";
import { codeOf } from "../../core/fault.ts";
import { defer } from "../../core/promises.ts";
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

/** Interim answers, such as 103, and then the status line. A 101 is final. */
const STATUS = /^(?:HTTP\/1\.\d 1(?!01)\d\d.*\r?\n(?:.+\r?\n)*\r?\n)*HTTP\/\d\.\d (101|[2-5]\d\d)/;
const LONGEST_HEAD = 64 * 1024;

/** It does without `node:http`, which on Bun 1.3 always follows the proxy variables, and on Deno 2.4 checks every certificate. */
function connect(
  { address, port, protocol }: Target,
  host: string,
  path: string,
  signal: AbortSignal,
): Promise<number> {
  const net = process.getBuiltinModule("node:net");
  const status = defer<number>();
  // A development server's certificate is its own, and on loopback there is nobody else to be.
  const tls = { rejectUnauthorized: !isLoopback(address), ...!net.isIP(host) && { servername: host } };
  const socket = protocol === "https"
    ? process.getBuiltinModule("node:tls").connect({ host: address, port, ...tls })
    : net.connect({ host: address, port });
  const hangUp = (): void => status.reject(new Error("the connection was closed with no answer"));
  let answer = "";
  socket.on("error", status.reject).on("close", hangUp).on(protocol === "https" ? "secureConnect" : "connect", () => {
    // Connecting to an unused port of one's own machine can, rarely, connect a socket to itself.
    if (socket.localPort === port && socket.localAddress === socket.remoteAddress) hangUp();
    else if (protocol === "tcp") status.resolve(0);
    else {
      const headers = `Host: ${authority(host, port)}\r\nAccept: */*\r\nUser-Agent: runleash\r\nConnection: close`;
      socket.write(`GET ${path} HTTP/1.1\r\n${headers}\r\n\r\n`);
    }
  }).on("data", (chunk: Buffer) => {
    const [, code] = STATUS.exec(answer += chunk.toString("latin1")) ?? [];
    if (code) status.resolve(Number(code));
    else if (!"HTTP/".startsWith(answer.slice(0, 5)) || answer.length > LONGEST_HEAD) {
      status.reject(new Error('an answer that is not HTTP (try protocol "tcp")'));
    }
  });
  signal.addEventListener("abort", hangUp, { once: true });
  return status.promise.finally(() => socket.destroy());
}

export function authority(host: string, port: number): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
