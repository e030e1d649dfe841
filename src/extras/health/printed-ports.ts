import { settledLength, stripEscapes } from "../../core/output/escapes.ts";

export interface PrintedPort {
  readonly port: number;
  readonly host: string;
  readonly scheme: "http" | "https" | undefined;
}

const LONGEST_LINE = 2048;
/** The ports on which Node, Deno and Bun wait for a debugger unless told otherwise. */
const USUAL_DEBUGGER_PORTS = [9229, 6499];

/** A port counts only once something other than a digit has followed it. */
const PORT = String.raw`(\d{2,5})(?=[^\d.]|\.\D)`;
const ADDRESS = new RegExp(
  String.raw`(?:\b(https?)://)?(?<![\w.-])(\[[\da-f:]*\]|[\w.-]{1,253}|\*|::|(?<=\s)):${PORT}`,
  "gi",
);
const WORDED = new RegExp(
  String.raw`\b(?:port["']?[ :=#]{1,3}|(?:listening|running|serving|started|ready) (?:on|at) )${PORT}(?!:)`,
  "gi",
);
const DEBUGGER =
  /\bdebugg(er|ing) (listening|server|port)|\binspector\b|debug\.bun\.sh|devtools listening|dt_socket|\bws:\/\//i;
const TAKEN =
  /\bin use\b|EADDRINUSE|already (bound|taken|running|allocated)|unavailable|not available|is (busy|taken)/i;

export function isLoopback(host: string): boolean {
  return /^(([\w-]+\.)*localhost|127(\.\d{1,3}){3}|::1|0\.0\.0\.0|::|\*|)$/i.test(host);
}

/** The loopback ports that a server's output names. */
export class PrintedPorts {
  readonly ports: Map<number, PrintedPort> = new Map();
  readonly debuggerPorts: Set<number> = new Set(USUAL_DEBUGGER_PORTS);
  readonly #unfinished: Record<string, string> = {};

  read(stream: string, text: string): void {
    if (text === "") return;
    const lines = ((this.#unfinished[stream] ?? "") + text).split("\n");
    const unfinished = this.#unfinished[stream] = lines.pop()?.slice(-LONGEST_LINE) ?? "";
    for (const line of lines) this.#readLine(`${line.slice(0, LONGEST_LINE)}\n`);
    this.#readLine(unfinished.slice(0, settledLength(unfinished)));
  }

  #readLine(raw: string): void {
    if (!/\d\d/.test(raw)) return;
    const line = stripEscapes(raw);
    const addresses = [...line.matchAll(ADDRESS)].map(([, scheme, host = "", port]): PrintedPort => (
      { port: Number(port), host: host.replace(/^\[|\]$/g, ""), scheme: scheme?.toLowerCase() as PrintedPort["scheme"] }
    ));
    // "Listening on 10.0.0.5 port 80" is about another machine's address, like any URL that is not loopback.
    const isElsewhere = (line.match(/\b\d{1,3}(\.\d{1,3}){3}\b/g) ?? []).some((host) => !isLoopback(host));
    const worded = isElsewhere
      ? []
      : [...line.matchAll(WORDED)].map(([, port]) => ({ port: Number(port), host: "", scheme: undefined }));
    for (const found of [...worded, ...addresses]) {
      if (found.port > 65535 || !isLoopback(found.host)) continue;
      if (DEBUGGER.test(line) && !(found.scheme && /\bws:/.test(line))) this.debuggerPorts.add(found.port);
      else if (TAKEN.test(line)) this.ports.delete(found.port);
      else if (!this.ports.get(found.port)?.scheme) this.ports.set(found.port, found);
    }
  }
}
