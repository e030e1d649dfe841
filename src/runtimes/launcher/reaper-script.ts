import type { Environment, SpawnRequest } from "../../core/backend.ts";
import { SYSTEM_CALLS, type SystemCalls } from "./system-calls.ts";

const [SET_CHILD_SUBREAPER, CLOEXEC, MONOTONIC, OF_CHILDREN] = [36, 1, 1, -1];

export const REAPER_TITLE = "runleash-reaper";
/** The host sends it once it has the log open. */
export const HEARD_SIGNAL = "SIGVTALRM";
/** It exits with this only if it has not forked. */
export const NOTHING_RAN = 1;

const HIDDEN = "RUNLEASH_ENV_";

/** What the child is still to be given after the fork. */
export type ChildSetup = Pick<SpawnRequest, "detached" | "uid" | "gid">;

/**
 * The request for the reaper itself. It stays the host's user, whom another's child cannot signal. So it must not act
 * on that child's variables, such as LD_PRELOAD, and they travel under other names.
 */
export function reaperRequest(request: SpawnRequest): SpawnRequest {
  if ((request.uid ?? request.gid) === undefined) return request;
  const env: Environment = Object.fromEntries(
    Object.entries(request.env).map(([name, value]) => [HIDDEN + name, value]),
  );
  return { ...request, uid: undefined, gid: undefined, env };
}

/**
 * Perl code that forks. The child goes on to the next step, and the parent is its reaper until the tree has ended.
 *
 * The reaper has no stream of its own. After the exec, its title gives the descriptor of its log, the child's pid, and
 * the error's number if the exec failed. A line of the log is `<wait status> <wall ms> <CPU ms> <largest KiB>`.
 */
export function forkUnderReaper({ detached, uid, gid }: ChildSetup): string {
  const calls = SYSTEM_CALLS as SystemCalls;
  const changes = [[calls.setgid, gid], [calls.setuid, uid]].filter(([, id]) => id !== undefined);
  const changeUser = `syscall ${calls.setgroups}, 0, 0;
if (${changes.map((call) => `syscall(${call.join()})`).join(" or ")}) { syswrite $report, $! + 0; exit 1 }
%ENV = map { s/^${HIDDEN}//r, $ENV{$_} } keys %ENV;`;
  return `sub now { syscall ${calls.clockGettime}, ${MONOTONIC}, my $time = "\\0" x 16;
my ($s, $ns) = unpack "q2", $time; $s * 1e3 + $ns / 1e6 }
sub note { syscall ${calls.getrusage}, ${OF_CHILDREN}, my $use = "\\0" x 144; my @use = unpack "q5", $use;
syswrite $log, join(" ", $ending, ($use[0] + $use[2]) * 1e3 + ($use[1] + $use[3]) / 1e3, $use[4]) . "\\n" }
$SIG{$_} eq "IGNORE" or $SIG{$_} = sub {} for qw(HUP INT QUIT TERM USR1 USR2 ALRM TSTP TTIN TTOU);
$SIG{${HEARD_SIGNAL.slice(3)}} = sub { $heard = 1 }; ($host, $began) = (getppid, now());
open $log, ">&=", syscall ${calls.memfdCreate}, $label = "usage", ${CLOEXEC} and pipe $outcome, $report and
!syscall(${calls.prctl}, ${SET_CHILD_SUBREAPER}, 1, 0, 0, 0) and defined($child = fork) or exit ${NOTHING_RAN};
if ($child) { close $_ for $report, STDIN, STDOUT, STDERR; chdir "/";
$0 = join " ", "${REAPER_TITLE}", fileno $log, $child, 0 + <$outcome>, ".";
while ((my $pid = wait) > 0) { if ($pid == $child) { $ending = join " ", $?, now() - $began; note() } }
note(); select undef, undef, undef, 0.01 until $heard or getppid != $host; exit 0 }
${detached ? `syscall ${calls.setsid};` : ""}${changes.length > 0 ? changeUser : ""}`;
}
