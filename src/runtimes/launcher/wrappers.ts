import { Buffer } from "node:buffer";
import { SYSTEM_PATH } from "../../containment/os.ts";
import type { Environment, TerminalSize } from "../../core/backend.ts";
import { fs } from "../system/builtins.ts";
import { readText } from "../system/files.ts";
import type { RawVariable } from "../system/raw-variables.ts";
import { IOCTLS, type Ioctls, takeTerminal } from "../terminal/ioctls.ts";
import { type ChildSetup, forkUnderReaper } from "./reaper-script.ts";
import { SYSTEM_CALLS } from "./system-calls.ts";

/** A system program that changes one thing about its own process, and then becomes the rest of its arguments. */
export interface Wrapper {
  readonly name: string;
  readonly argv: readonly string[];
  /** Variables for the wrapper alone, which it removes. */
  readonly env?: Environment;
  readonly startsSession?: boolean;
}

const paths = new Map<string, string | undefined>();

/** The system's own copy, never one from a `PATH`. */
export function systemProgram(name: string): string | undefined {
  if (!paths.has(name)) {
    paths.set(name, SYSTEM_PATH.split(":").map((folder) => `${folder}/${name}`).find((path) => fs.existsSync(path)));
  }
  return paths.get(name);
}

function wrapper(name: string, ...args: string[]): Wrapper | null {
  const path = systemProgram(name);
  return path ? { name, argv: [path, ...args] } : null;
}

export function newSession(): Wrapper | null {
  const setsid = wrapper("setsid");
  return setsid && { ...setsid, startsSession: true };
}

/** Limits that Linux ignores, or that a huge value leaves without effect. A nested run takes the next one. */
const IDLE_LIMITS = { locks: "file locks", rss: "resident set", rttime: "realtime timeout" } as const;
let freeLimit: string | null | undefined;

/** The variables that dash would drop or overwrite. */
const ALTERED_BY_DASH = /\W|^(\d|(IFS|LINENO|OPTIND|PPID)$)/;

/** A soft limit passes through `env -i` and every fork, no daemon overwrites it, and anyone may read it. */
export function markInLimit(mark: string, env: Environment, refusing: ReadonlySet<string>): Wrapper | null {
  if (freeLimit === undefined) {
    // A limit of 32 bits cannot hold a mark.
    const limits = /64|s390x/.test(process.arch) ? readText("/proc/self/limits") ?? "" : "";
    const isFree = ([, title]: [string, string]): boolean => new RegExp(`^Max ${title} +unlimited`, "m").test(limits);
    freeLimit = Object.entries(IDLE_LIMITS).find(isFree)?.[0] ?? null;
  }
  if (!freeLimit) return null;
  // dash loads no locale, so it starts a quarter sooner. But it sets PWD, which has to be put back.
  const suitsDash = freeLimit === "locks" && !Object.keys(env).some((name) => ALTERED_BY_DASH.test(name));
  const script = `ulimit -Sw ${mark} || exit 1; ${env.PWD === undefined ? "unset PWD" : "PWD=$1"}; shift; exec "$@"`;
  const ways = [
    suitsDash && wrapper("dash", "-c", script, "dash", env.PWD ?? ""),
    wrapper("prlimit", `--${freeLimit}=${mark}:`),
  ];
  return ways.find((way) => way && !refusing.has(way.name)) || null;
}

/** What no shell can do for a child. */
export interface FinalSteps {
  /** Close the copies of the standard streams, which are above descriptor 9. */
  readonly closesCopies: boolean;
  readonly mergesStderr: boolean;
  /** Start a session too, if that can be done here. It saves the exec of `setsid`, but is not worth one of perl. */
  readonly wantsSession: boolean;
  readonly resetsSignals: boolean;
  /** Variables to give their bytes back. */
  readonly rawVariables: readonly RawVariable[];
  readonly argv0?: string | undefined;
  /** Go on as the child of a reaper. */
  readonly reaper?: ChildSetup | undefined;
  /** Take a terminal of this size, whose master is stderr. */
  readonly terminal?: TerminalSize | undefined;
  /** Stop ignoring the signals that a terminal sends. */
  readonly resetsTerminalSignals: boolean;
}

const CLOSE_COPIES = `sub file { join ":", (stat "/dev/fd/$_")[0, 1] } my %own = map { (file(), 1) } 0..2;
opendir my $fds, "/dev/fd";
for (grep { $_ > 2 && $own{file()} } readdir $fds) { open my $copy, "<&=", $_; close $copy }`;
const MERGE_STDERR = 'open STDERR, ">&STDOUT";';
const RESET_SIGNALS = 'require POSIX; $SIG{TERM} = "DEFAULT"; POSIX::sigprocmask(2, POSIX::SigSet->new);';
const RESET_TERMINAL_SIGNALS = '$SIG{$_} = "DEFAULT" for qw(HUP INT QUIT TSTP TTIN TTOU);';
const RESTORE_VARIABLES = `for (split /,/, delete $ENV{RUNLEASH_RAW}) {
my ($decoded, $entry) = map { pack "H*", $_ } split /:/; my ($name, $value) = split /=/, $entry, 2;
delete $ENV{$decoded}; $ENV{$name} = $value }`;
const EXEC = "delete $ENV{PERL_SKIP_LOCALE_INIT}; exec { splice @ARGV, 1, 1 } @ARGV;";
const [REPORT_ERROR, EXIT_AS_SHELL] = ["syswrite $report, $! + 0", "exit($! == 2 ? 127 : 126)"];

export function hasSteps({ closesCopies, resetsSignals, rawVariables, reaper, terminal }: FinalSteps): boolean {
  return closesCopies || resetsSignals || rawVariables.length > 0 || Boolean(reaper ?? terminal);
}

/** It has to be the last wrapper, since each exec sets `argv0` anew. */
export function finalSteps(file: string, wanted: FinalSteps): Wrapper | null {
  const { closesCopies, mergesStderr, wantsSession, resetsSignals, rawVariables, argv0, reaper, terminal } = wanted;
  const raw = rawVariables.map(({ name, bytes }) => `${Buffer.from(name).toString("hex")}:${bytes.toString("hex")}`);
  const steps = [
    closesCopies && CLOSE_COPIES,
    mergesStderr && MERGE_STDERR,
    resetsSignals && RESET_SIGNALS,
    reaper && forkUnderReaper(reaper),
    raw[0] && RESTORE_VARIABLES,
    terminal && takeTerminal(terminal, IOCTLS as Ioctls),
    wanted.resetsTerminalSignals && RESET_TERMINAL_SIGNALS,
  ];
  if (!steps.some(Boolean) && argv0 === undefined) return null;
  const session = wantsSession && SYSTEM_CALLS && `syscall ${SYSTEM_CALLS.setsid};`;
  const script = [session, ...steps, EXEC, reaper || terminal ? REPORT_ERROR : EXIT_AS_SHELL].filter(Boolean).join("");
  // These flags, and the variable, keep perl from acting on the child's PERL5OPT, PERL_UNICODE and locale.
  const perl = wrapper("perl", "-ftX", "-C0", "-e", script, "--", argv0 ?? file);
  const env = { PERL_SKIP_LOCALE_INIT: "1", ...raw[0] && { RUNLEASH_RAW: raw.join() } };
  return perl && { ...perl, env, startsSession: Boolean(session) };
}
