/**
 * What a person would see on the terminal of a process.
 *
 * @example
 * ```ts
 * import { start } from "runleash";
 * import { screenOf } from "runleash/screen";
 * await using python = await start("python3 -q", { terminal: true });
 * const screen = screenOf(python);
 * await screen.waitFor(">>>", { timeout: "20s" });
 * ```
 *
 * @module
 */
import type { RunningProcess } from "./src/core/calls/api.ts";
import { makeScreen, type Screen } from "./src/extras/screen/screen.ts";

/** The screen of a process that was started with `terminal`. Each process has one. */
export function screenOf(process: RunningProcess<string | Uint8Array, unknown>): Screen {
  return makeScreen(process);
}

export type { Position, Screen, ScreenWaitOptions, TextOptions } from "./src/extras/screen/screen.ts";
