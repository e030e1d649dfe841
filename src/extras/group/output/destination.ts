import type { Bytes } from "../../../core/backend.ts";
import { decode } from "../../../core/output/characters.ts";
import { senderTo, type Sink } from "../../../core/output/monitors/sinks.ts";
import { HOST_FD } from "../../../core/stdio/streams.ts";
import type { System } from "../../../core/system.ts";

/** Where a group's output goes. */
export interface Destination {
  readonly hasColours: boolean;
  /** For the members' environment. */
  readonly variables: Readonly<Record<string, string>>;
  /** The terminal's width, or 0 if it is no terminal. */
  columns(): number;
  /** The bytes may change once its promise has settled. */
  write(bytes: Bytes, signal: AbortSignal): unknown;
}

/** Throws if `output` is no sink. */
export function destinationOf(output: unknown, system: System): Destination | null {
  if (output === false) return null;
  const stream = (): { readonly isTTY?: boolean; readonly columns?: number } => output ?? process.stdout;
  const send = output !== undefined && senderTo(output as Sink<Bytes | string>, (bytes) => bytes as Bytes, "output");
  const wantsText = typeof output === "function";
  // Merely using `process.stdout` can change the mode of a pipe that other processes share.
  const isTty = send ? stream().isTTY : process.getBuiltinModule("node:tty").isatty(HOST_FD.stdout);
  const isTerminal = Boolean(isTty) && system.variable("TERM") !== "dumb";
  const forced = system.variable("FORCE_COLOR") ?? null;
  const hasColours = forced === null ? isTerminal && !system.variable("NO_COLOR") : !/^(0|false)$/i.test(forced.trim());
  return {
    hasColours,
    // On a pipe, Python would hold its lines back.
    variables: { PYTHONUNBUFFERED: "1", ...hasColours && { FORCE_COLOR: forced || "1" } },
    columns: () => isTerminal ? stream().columns ?? 0 : 0,
    write: (bytes, signal) =>
      send
        ? send(wantsText ? decode(bytes, "utf-8", false) : bytes.slice())
        : system.writeFile(HOST_FD.stdout, bytes, signal),
  };
}
