import type { Endpoint } from "../core/system.ts";

const LONGEST_LINE = 1024;
/** An interim answer, such as Early Hints. The real one follows its headers. */
const INTERIM = /^HTTP\/\S+ 1(?!01)\d\d\b/;
const LONGEST_INTERIM = 64 * 1024;

/** A plain socket knows nothing of proxies or redirects, on any runtime. */
export function exchange(
  { address: host, port, tls }: Endpoint,
  request: string | null,
  signal: AbortSignal,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const net = process.getBuiltinModule("node:net");
    const socket = tls
      ? process.getBuiltinModule("node:tls").connect({
        host,
        port,
        rejectUnauthorized: tls.verify,
        ...net.isIP(tls.serverName) ? {} : { servername: tls.serverName },
      })
      : net.connect({ host, port });
    const end = (outcome: string | Error): void => {
      signal.removeEventListener("abort", abort);
      socket.destroy();
      if (typeof outcome === "string") resolve(outcome);
      else reject(outcome);
    };
    const abort = (): void => end(new Error("no answer"));
    signal.addEventListener("abort", abort);
    let answer = "";
    socket.on("error", end);
    socket.on("close", () => end(new Error("the connection closed without an answer")));
    socket.on(tls ? "secureConnect" : "connect", () => {
      // Connecting to an unused port of one's own machine can, rarely, connect a socket to itself.
      if (socket.localPort === port && socket.localAddress === socket.remoteAddress) end(new Error("nothing listens"));
      else if (request === null) end("");
      else socket.write(request);
    });
    socket.on("data", (chunk) => {
      answer += chunk.toString("latin1");
      while (INTERIM.test(answer) && answer.length < LONGEST_INTERIM) {
        const blankLine = /\n\r?\n/.exec(answer);
        if (!blankLine) return;
        answer = answer.slice(blankLine.index + blankLine[0].length);
      }
      if (answer.includes("\n") || answer.length >= LONGEST_LINE) end(answer.split(/\r?\n/, 1)[0] ?? "");
    });
  });
}
