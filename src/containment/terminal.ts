import type { TerminalSize } from "../core/backend.ts";
import type { JobState } from "../core/containment.ts";
import { type OperatingSystem, SYSTEM_PATH } from "./os.ts";
import { descriptorsOf, fileAt } from "./pipes.ts";
import { readProc, readTerminal } from "./proc.ts";
import type { ProcessEntry } from "./process-table.ts";

/** Whether the host has a controlling terminal. Without /proc, its stdin stands for that. */
export function hasTerminal(os: OperatingSystem): boolean {
  return os.hasProc() ? readTerminal(os) !== null : os.isTerminal(0);
}

export async function jobState(os: OperatingSystem): Promise<JobState> {
  if (os.hasProc()) return !hasTerminal(os) ? "no-terminal" : isInForeground(os) ? "foreground" : "background";
  const row = os.platform === "win32"
    ? null
    : await os.runTool(["/bin/ps", "-o", "stat=", "-o", "tty=", "-p", `${os.pid}`]);
  if (row === null) return os.isTerminal(0) ? "foreground" : "no-terminal";
  return row.includes("+") ? "foreground" : row.includes("?") ? "no-terminal" : "background";
}

export async function hostSize(os: OperatingSystem): Promise<TerminalSize | null> {
  const answer = os.isTerminal(1) ? await os.runTool(sttyCommand("size"), true) : null;
  const [rows = 0, columns = 0] = answer?.split(" ").map(Number) ?? [];
  return rows > 0 && columns > 0 ? { columns, rows } : null;
}

/** The stages of a pipeline start this close together, and the first may already have changed the modes. */
const SAME_START_MS = 100;
/** With SIGTTOU ignored, it also works after a child has made itself the foreground and died there. */
const STTY = `PATH=${SYSTEM_PATH}; trap '' TTOU; exec stty "$1" </dev/tty`;
const TAKE_FOREGROUND = `PATH=${SYSTEM_PATH}; trap '' TTOU; exec perl -MPOSIX -e 'tcsetpgrp(0, getpgrp)' </dev/tty`;
const ICANON = 2;

/** The part of the guardian that is told of the modes. */
interface ModesKeeper {
  keepModes(terminal: string, modes: string): void;
}

/** Saves the modes of the host's terminal before an interactive run, for a child that gets no chance to restore them. */
export class TerminalModes {
  readonly #os: OperatingSystem;
  readonly #guardian: ModesKeeper;
  #last: { readonly modes: Promise<string | null>; readonly at: number } | null = null;
  #runs = 0;
  #cancelAtExit: (() => void) | undefined;

  constructor(os: OperatingSystem, guardian: ModesKeeper) {
    this.#os = os;
    this.#guardian = guardian;
  }

  /** `leave` must follow. `areOurs`: we change the modes ourselves, so no pager is given the benefit of the doubt. */
  async save(areOurs: boolean = false): Promise<string | null> {
    const at = this.#os.clock.now();
    if (!this.#last || at - this.#last.at > SAME_START_MS) this.#last = { modes: this.#stty("-g"), at };
    const isFirst = this.#runs++ === 0;
    const modes = (await this.#last.modes)?.trim() ?? null;
    if (isFirst && modes) this.#restoreIfHostDies(modes, areOurs);
    return modes;
  }

  /** A run has ended, and may have changed the modes for good, as `stty` does. */
  leave(): void {
    this.#last = null;
    if (--this.#runs === 0) this.#cancelAtExit?.();
  }

  async restore(modes: string, areOurs: boolean = false): Promise<void> {
    const os = this.#os;
    const terminal = os.hasProc() ? readTerminal(os) : null;
    // A shell that we killed had made itself the foreground, and could not give that back.
    const isAbandoned = terminal !== null && terminal.foregroundGroup > 1 && !os.kill(-terminal.foregroundGroup, 0);
    if (isAbandoned) await os.runTool(["/bin/sh", "-c", TAKE_FOREGROUND], true);
    // In the background, the modes are another job's.
    if (!isAbandoned && await jobState(os) !== "foreground") return;
    if (areOurs || !mayBePagers(modes, os)) await this.#stty(modes);
  }

  /** A shell with job control takes over the modes that an exit leaves, so for that the guardian would come too late. */
  #restoreIfHostDies(modes: string, areOurs: boolean): void {
    const os = this.#os;
    const files = os.hasProc() ? [0, 1, 2].map((fd) => fileAt("self", fd, os) ?? "") : [];
    const terminal = files.find((file) => /^\/dev\/(pts\/\d+|tty\w+)$/.test(file));
    // With a pipe for the host's output, the modes may be a pager's by then.
    if (!terminal || (!areOurs && files[1]?.startsWith("pipe:"))) return;
    this.#guardian.keepModes(terminal, modes);
    if (os.leavesModes) this.#cancelAtExit = os.runAtExit(() => isInForeground(os) ? sttyCommand(modes) : null);
  }

  #stty(argument: string): Promise<string | null> {
    return this.#os.runTool(sttyCommand(argument), true);
  }
}

function sttyCommand(argument: string): string[] {
  return ["/bin/sh", "-c", STTY, "sh", argument];
}

function isInForeground(os: OperatingSystem): boolean {
  const terminal = readTerminal(os);
  return terminal !== null && terminal.foregroundGroup === terminal.hostGroup;
}

/** In `host | less`, the pager sets modes of its own: now, or at the time that ours were saved. */
function mayBePagers(savedModes: string, os: OperatingSystem): boolean {
  if (!os.hasProc()) return !os.isTerminal(1) && !os.inspect("/dev/stdout")?.isFile;
  if (!fileAt("self", 1, os)?.startsWith("pipe:")) return false;
  const localFlags = parseInt(savedModes.split(":")[3] ?? "", 16);
  const hostGroup = readTerminal(os)?.hostGroup;
  const opensTerminal = ({ pid, group }: ProcessEntry): boolean =>
    group === hostGroup && pid !== os.pid && fileAt(pid, 0, os)?.startsWith("pipe:") === true &&
    descriptorsOf(pid, os).some((fd) => Number(fd) > 2 && /^\/dev\/(tty|pts)/.test(fileAt(pid, fd, os) ?? ""));
  return !(localFlags & ICANON) || [...readProc(os)?.byPid.values() ?? []].some(opensTerminal);
}
