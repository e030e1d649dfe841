import type { Runner, RunnerOptions } from "../../../core/calls/api.ts";
import { checkCount, checkFields } from "../../../core/plan/checks.ts";
import type { Settings } from "../../../core/plan/settings.ts";
import type { WantedSize } from "../../../core/plan/terminal.ts";
import { formatSize, parseSize, type Size } from "../../../core/plan/units.ts";
import { OUTPUT_LIMIT, requireOptions, withToolDefaults } from "../defaults.ts";
import type { LogRules } from "./log.ts";

/** The options that a host cannot give: the tools own a command's streams, and judge its result. */
export type TakenOption =
  | "check"
  | "okCodes"
  | "input"
  | "stdio"
  | "stdin"
  | "stdout"
  | "stderr"
  | "interactive"
  | "argv0";

const TAKEN: readonly TakenOption[] = [
  "check",
  "okCodes",
  "input",
  "stdio",
  "stdin",
  "stdout",
  "stderr",
  "interactive",
  "argv0",
];

/** What the host decides. Besides these, they are defaults as for `createRunner`. */
export interface ShellOptions extends Omit<RunnerOptions, TakenOption> {
  /** The most commands that can run at once. By default, 32. */
  readonly maxJobs?: number | undefined;
  /** The most bytes in one log file. By default, 128 MiB. */
  readonly logLimit?: Size | undefined;
}

/** The options, checked and with their defaults. */
export interface ShellConfig extends LogRules {
  /** For the runner. Each command is given its own directory, variables and terminal. */
  readonly defaults: RunnerOptions;
  readonly settings: Settings;
  readonly shell: string;
  readonly maxJobs: number;
  /** The most calls of `run_shell` that can be under way at once. */
  readonly concurrency: number;
  /** `null` when the host allows no terminal. */
  readonly terminalSize: WantedSize | null;
  readonly usesTerminal: boolean;
}

const SMALLEST_LOG = 1024;
/** Wide enough for most tables, and still a small part of a model's context. */
const TERMINAL_SIZE = { columns: 120, rows: 40 };

export function readShellOptions(options: ShellOptions, which: Runner["which"]): ShellConfig {
  requireOptions(options);
  const { maxJobs, logLimit, timeout = "2 h", ...rest } = options;
  const own = checkFields({ maxJobs: checkCount, logLimit: parseSize }, { maxJobs, logLimit });
  const taken = TAKEN.find((name) => (options as RunnerOptions)[name] !== undefined);
  if (taken) throw new TypeError(`shellTools takes no ${taken}: the model is given each command's streams and result`);
  if (Number(own.logLimit) < SMALLEST_LOG) {
    throw new RangeError(`logLimit must be at least ${formatSize(SMALLEST_LOG)}`);
  }
  const env = { PAGER: "cat", GIT_PAGER: "cat", ...rest.env };
  const { options: defaults, settings } = withToolDefaults({ ...rest, timeout, env }, "adopt");
  if (settings.overflow === "kill") {
    throw new TypeError('A job is never stopped for its output: overflow cannot be "kill"');
  }
  if (settings.shell === false) throw new TypeError("shell cannot be false here; use subprocessTool");
  if (process.platform === "win32" || (rest.backend && !rest.backend.local)) {
    throw new Error("shellTools needs a POSIX shell on this machine; use subprocessTool");
  }
  return {
    defaults: { ...defaults, env: undefined, terminal: undefined, tracer: undefined },
    settings,
    shell: chooseShell(settings, which),
    answerLimit: settings.outputLimit?.stdout ?? OUTPUT_LIMIT,
    logLimit: own.logLimit ?? 128 * 2 ** 20,
    maxJobs: own.maxJobs ?? 32,
    concurrency: rest.concurrency ?? Infinity,
    terminalSize: settings.terminal === false ? null : { ...TERMINAL_SIZE, ...settings.terminal },
    usesTerminal: rest.terminal === true,
  };
}

/** Models write for bash. The path is absolute, since a command can change PATH. */
function chooseShell({ shell, policy: [policy] = [] }: Settings, which: Runner["which"]): string {
  if (typeof shell === "string") return which(shell) ?? shell;
  const allowsOnlySh = typeof policy === "object" && policy.allow?.every((entry) => !entry.endsWith("bash"));
  return (!shell && !allowsOnlySh && which("bash")) || "/bin/sh";
}
