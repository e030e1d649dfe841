import type { JobState } from "../core/containment.ts";
import { type OperatingSystem, SYSTEM_PATH } from "./os.ts";
import { descriptorsOf, fileAt } from "./pipes.ts";
import { readProc, readTerminal } from "./proc.ts";
import type { ProcessEntry } from "./process-table.ts";

/** Whether the host has a controlling terminal. Without /proc, its stdin stands for that. */
export function hasTerminal(os: OperatingSystem): boolean {
  return os.hasProc() ? readTerminal(os) !== null : os.stdinIsTerminal();
}

export async function jobState(os: OperatingSystem): Promise<JobState> {
  if (os.hasProc()) {
    const terminal = readTerminal(os);
    return !terminal ? "no-terminal" : terminal.foregroundGroup === terminal.hostGroup ? "foreground" : "background";
  }
  const row = os.platform === "win32"
    ? null
    : await os.runTool(["/bin/ps", "-o", "stat=", "-o", "tty=", "-p", `${os.pid}`]);
  if (row === null) return os.stdinIsTerminal() ? "foreground" : "no-terminal";
  return row.includes("+") ? "foreground" : row.includes("?") ? "no-terminal" : "background";
}

/** The stages of a pipeline start this close together, and the first may already have changed the modes. */
const SAME_START_MS = 100;
/** With SIGTTOU ignored, it also works after a child has made itself the foreground and died there. */
const STTY = `PATH=${SYSTEM_PATH}; trap '' TTOU; exec stty "$1" </dev/tty`;
const TAKE_FOREGROUND = `PATH=${SYSTEM_PATH}; trap '' TTOU; exec perl -MPOSIX -e 'tcsetpgrp(0, getpgrp)' </dev/tty`;
const ICANON = 2;

/** Saves the modes of the host's terminal before an interactive run, for a child that gets no chance to restore them. */
export class TerminalModes {
  readonly #os: OperatingSystem;
  #last: { readonly modes: Promise<string | null>; readonly at: number } | null = null;

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  save(): Promise<string | null> {
    const at = this.#os.clock.now();
    if (!this.#last || at - this.#last.at > SAME_START_MS) this.#last = { modes: this.#stty("-g"), at };
    return this.#last.modes;
  }

  /** A run has ended, and may have changed the modes for good, as `stty` does. */
  forget(): void {
    this.#last = null;
  }

  async restore(modes: string): Promise<void> {
    const os = this.#os;
    const terminal = os.hasProc() ? readTerminal(os) : null;
    // A shell that we killed had made itself the foreground, and could not give that back.
    const isAbandoned = terminal !== null && terminal.foregroundGroup > 1 && !os.kill(-terminal.foregroundGroup, 0);
    if (isAbandoned) await os.runTool(["/bin/sh", "-c", TAKE_FOREGROUND], true);
    // In the background, the modes are another job's.
    if (!isAbandoned && await jobState(os) !== "foreground") return;
    if (!mayBePagers(modes, os)) await this.#stty(modes.trim());
  }

  #stty(argument: string): Promise<string | null> {
    return this.#os.runTool(["/bin/sh", "-c", STTY, "sh", argument], true);
  }
}

/** In `host | less`, the pager sets modes of its own: now, or at the time that ours were saved. */
function mayBePagers(savedModes: string, os: OperatingSystem): boolean {
  if (!fileAt("self", 1, os)?.startsWith("pipe:")) return false;
  const localFlags = parseInt(savedModes.split(":")[3] ?? "", 16);
  const hostGroup = readTerminal(os)?.hostGroup;
  const opensTerminal = ({ pid, group }: ProcessEntry): boolean =>
    group === hostGroup && pid !== os.pid && fileAt(pid, 0, os)?.startsWith("pipe:") === true &&
    descriptorsOf(pid, os).some((fd) => Number(fd) > 2 && /^\/dev\/(tty|pts)/.test(fileAt(pid, fd, os) ?? ""));
  return !(localFlags & ICANON) || [...readProc(os)?.byPid.values() ?? []].some(opensTerminal);
}
