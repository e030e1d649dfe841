import { Buffer } from "node:buffer";
import type { Bytes } from "../../backend.ts";
import { checkBoolean, checkFields, integer, wrong } from "../../plan/checks.ts";
import type { DisableReason, NodeWritable, OutputMonitor, OutputStream } from "../../plan/options.ts";
import { checkEncoding, isOutputStream } from "../../plan/settings.ts";
import { parseDuration } from "../../plan/units.ts";
import { defer, ignore } from "../../promises.ts";
import { sharedListener } from "../../shared-listener.ts";
import { StreamDecoder } from "../characters.ts";
import { NEEDS_NO_COPY } from "./monitors.ts";

/** Where a monitor writes. A stream is given bytes and is left open; a function's promise is backpressure. */
export type Sink<Data> = ((data: Data) => unknown) | OutputStream;

/** How {@link textMonitor} writes. */
export interface TextMonitorOptions {
  /** The child's encoding. By default, `"utf-8"`. */
  readonly encoding?: string | undefined;
  /** Begin each line with its time in seconds, to this many decimals: `[1.250] `. By default there is no time. */
  readonly timestampPrecision?: number | undefined;
  /** Milliseconds to add to each time, such as `Date.now()`. By default, times count from the launch. */
  readonly timestampBase?: number | undefined;
  /** End with a line that says why the monitor was switched off: `[end of output: eof]`. */
  readonly disableMarker?: boolean | undefined;
}

/**
 * A monitor that writes output to a sink as text, as soon as it comes.
 *
 * @example
 * ```ts
 * import { run, textMonitor } from "runleash";
 * await run("echo hello", { stdoutMonitors: [textMonitor(console.log, { timestampPrecision: 3 })] });
 * ```
 */
export function textMonitor(sink: Sink<string>, options: TextMonitorOptions = {}): OutputMonitor {
  const send = senderTo(sink, (text) => Buffer.from(text));
  const checks = {
    encoding: checkEncoding,
    timestampPrecision: integer(0, 9),
    timestampBase: parseDuration,
    disableMarker: checkBoolean,
  };
  const { encoding = "utf-8", timestampPrecision, timestampBase = 0, disableMarker } = checkFields(checks, options);

  const fork = (): OutputMonitor => {
    const decoder = new StreamDecoder(encoding);
    let atLineStart = true;
    const write = (text: string, timeMs: number): unknown => {
      if (text === "") return;
      const wasAtLineStart = atLineStart;
      atLineStart = text.endsWith("\n");
      if (timestampPrecision === undefined) return send(text);
      const stamp = `[${((timestampBase + timeMs) / 1000).toFixed(timestampPrecision)}] `;
      return send((wasAtLineStart ? stamp : "") + text.slice(0, -1).replaceAll("\n", `\n${stamp}`) + text.slice(-1));
    };
    const monitor: OutputMonitor = {
      name: "textMonitor",
      fork,
      process: (chunk, timeMs) => write(decoder.write(chunk), timeMs),
      onDisable(reason: DisableReason, timeMs: number): unknown {
        const rest = decoder.end();
        const marker = `${atLineStart && rest === "" ? "" : "\n"}[end of output: ${reason}]\n`;
        return write(disableMarker ? rest + marker : rest, timeMs);
      },
    };
    NEEDS_NO_COPY.add(monitor);
    return monitor;
  };
  return fork();
}

/**
 * A monitor that writes output to a sink byte for byte.
 *
 * @example
 * ```ts
 * import { binaryMonitor, run } from "runleash";
 * let bytes = 0;
 * await run("echo hello", { stdoutMonitors: [binaryMonitor((chunk) => bytes += chunk.length)] });
 * ```
 */
export function binaryMonitor(sink: Sink<Bytes>): OutputMonitor {
  const send = senderTo(sink, (chunk) => chunk);
  return { name: "binaryMonitor", process: (chunk) => send(chunk) };
}

export function senderTo<Data>(
  sink: Sink<Data>,
  toBytes: (data: Data) => Bytes,
  name: string = "sink",
): (data: Data) => unknown {
  if (typeof sink === "function") return sink;
  if (!isOutputStream(sink)) wrong(name, "a function or a writable stream", sink);
  return (data) => writeToStream(sink, toBytes(data));
}

export async function writeToStream(stream: OutputStream, bytes: Bytes): Promise<void> {
  if ("getWriter" in stream) {
    // The lock is held for no time at all, so that runs and monitors can share a stream.
    const writer = stream.getWriter();
    const written = writer.write(bytes);
    writer.releaseLock();
    return await written.catch((error: unknown) => Promise.reject(error ?? new Error("the stream was closed")));
  }
  const written = defer();
  const fail = (error?: unknown): void =>
    written.reject((stream as { errored?: unknown }).errored ?? error ?? new Error("the stream was closed"));
  // A stream that is destroyed while it is backed up never calls back.
  const stopListening = onClose(stream, fail);
  try {
    stream.write(bytes, (error) => {
      if (!error) return written.resolve();
      // The stream is about to emit the error as well, which would crash a host that does not listen.
      stream.once("error", ignore);
      fail(error);
    });
    await written.promise;
  } finally {
    stopListening();
  }
}

const onClose = sharedListener<NodeWritable, void>((stream, notify) => {
  const listener = (): void => notify();
  stream.once("close", listener);
  return () => void stream.off?.("close", listener);
});
