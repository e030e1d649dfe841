import { Buffer, isUtf8 } from "node:buffer";
import { readText } from "./files.ts";

/** A variable of the host's that is not UTF-8. Each runtime drops or mangles those. */
export interface RawVariable {
  /** The name and value as text, with U+FFFD for each bad byte. */
  readonly name: string;
  readonly value: string;
  /** `name=value` as the system has it. */
  readonly bytes: Buffer;
}

let found: readonly RawVariable[] | undefined;

/** No program can set such a variable from JavaScript, so those that the host started with are all. It needs /proc. */
export function rawVariables(): readonly RawVariable[] {
  return found ??= (readText("/proc/self/environ")?.match(/(?<![^\0])[^\0=]+=[^\0]*/g) ?? [])
    .map((entry) => Buffer.from(entry, "latin1")).filter((bytes) => !isUtf8(bytes)).map((bytes) => {
      const sign = bytes.indexOf("=");
      return { name: bytes.toString("utf8", 0, sign), value: bytes.toString("utf8", sign + 1), bytes };
    });
}
