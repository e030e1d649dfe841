import { SYSTEM_PATH } from "../../containment/os.ts";
import type { Environment } from "../../core/backend.ts";
import { fs } from "../system/builtins.ts";
import { readText } from "../system/files.ts";

/** A system program that changes one thing about its own process, and then becomes the rest of its arguments. */
export interface Wrapper {
  readonly name: string;
  readonly argv: readonly string[];
  /** Variables for the wrapper alone, which it removes. */
  readonly env?: Environment;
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
  return wrapper("setsid");
}

/** Limits that Linux ignores, or that a huge value leaves without effect. A nested run takes the next one. */
const IDLE_LIMITS = { locks: "file locks", rss: "resident set", rttime: "realtime timeout" } as const;
let freeLimit: string | null | undefined;

/** A soft limit passes through `env -i` and every fork, no daemon overwrites it, and anyone may read it. */
export function markInLimit(mark: string): Wrapper | null {
  if (freeLimit === undefined) {
    // A limit of 32 bits cannot hold a mark.
    const limits = /64|s390x/.test(process.arch) ? readText("/proc/self/limits") ?? "" : "";
    const isFree = ([, title]: [string, string]): boolean => new RegExp(`^Max ${title} +unlimited`, "m").test(limits);
    freeLimit = Object.entries(IDLE_LIMITS).find(isFree)?.[0] ?? null;
  }
  return freeLimit ? wrapper("prlimit", `--${freeLimit}=${mark}:`) : null;
}

const CLOSE_COPIES = `my %own = map { (readlink "/proc/self/fd/$_", 1) } 0..2;
opendir my $fds, "/proc/self/fd";
for (grep { $_ > 2 && $own{readlink "/proc/self/fd/$_"} } readdir $fds) { open my $copy, "<&=", $_; close $copy }`;
const RESET_SIGNALS = 'require POSIX; $SIG{TERM} = "DEFAULT"; POSIX::sigprocmask(2, POSIX::SigSet->new);';
const EXEC = "delete $ENV{PERL_SKIP_LOCALE_INIT}; exec { $ARGV[0] } @ARGV; exit($! == 2 ? 127 : 126)";

/** What no shell can do: close copies of the standard streams above descriptor 9, and unblock signals. */
export function cleanSlate(closesCopies: boolean, resetsSignals: boolean): Wrapper | null {
  if (!closesCopies && !resetsSignals) return null;
  const script = (closesCopies ? CLOSE_COPIES : "") + (resetsSignals ? RESET_SIGNALS : "") + EXEC;
  // These flags, and the variable, keep perl from acting on the child's PERL5OPT, PERL_UNICODE and locale.
  const perl = wrapper("perl", "-tX", "-C0", "-e", script, "--");
  return perl && { ...perl, env: { PERL_SKIP_LOCALE_INIT: "1" } };
}
