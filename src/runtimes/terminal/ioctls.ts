import type { TerminalSize } from "../../core/backend.ts";

/** The numbers by which a system knows the requests to a terminal. No runtime can make those, but perl can. */
export interface Ioctls {
  /** An expression that unlocks the master, which is STDERR, and puts the slave's path in `$path`. False on failure. */
  readonly unlock: string;
  readonly nonBlocking: number;
  readonly takeControl: number;
  readonly setSize: number;
  readonly getModes: number;
  readonly setModes: number;
  readonly countUnread: number;
  /** Where a termios has its local flags, in units of four bytes, and the one for canonical mode. */
  readonly localFlags: number;
  readonly canonical: number;
  /** Leaving canonical mode and coming back makes an unfinished line readable. */
  readonly flushesByMode: boolean;
  /** The bytes of input that it holds. The rest of a longer line is dropped. */
  readonly inputQueue: number;
}

const LINUX: Ioctls = {
  unlock: `ioctl STDERR, 0x40045431, $buffer and ioctl STDERR, 0x80045430, $buffer and
$path = "/dev/pts/" . unpack "I", $buffer`,
  nonBlocking: 0x800,
  takeControl: 0x540e,
  setSize: 0x5414,
  getModes: 0x5401,
  setModes: 0x5402,
  countUnread: 0x541b,
  localFlags: 3,
  canonical: 2,
  flushesByMode: true,
  inputQueue: 4095,
};

const DARWIN: Ioctls = {
  unlock: `ioctl STDERR, 0x20007454, 0 and ioctl STDERR, 0x20007452, 0 and ioctl STDERR, 0x40807453, $buffer and
$path = unpack "Z*", $buffer`,
  nonBlocking: 4,
  takeControl: 0x20007461,
  setSize: 0x80087467,
  getModes: 0x40487413,
  setModes: 0x80487414,
  countUnread: 0x4004667f,
  localFlags: 6,
  canonical: 0x100,
  flushesByMode: false,
  inputQueue: 1022,
};

/** `null` where they are not known. Linux has other numbers on POWER and MIPS. */
export function ioctlsOf(platform: string, arch: string): Ioctls | null {
  return platform === "darwin" ? DARWIN : platform === "linux" && !/^(ppc|mips)/.test(arch) ? LINUX : null;
}

export const IOCTLS: Ioctls | null = ioctlsOf(process.platform, process.arch);

const [IUTF8, ECHO] = [0x4000, 8];
const NEW_BUFFER = '$buffer = pack "x256";';

/**
 * Code for the leader of a new session, whose STDERR is the master. It reports the slave's path on STDOUT, waits for
 * the end of STDIN, and then has the slave for all three. `$report` stays open until the exec.
 *
 * Perl takes longer to compile this than to run it. So it is short, and the path goes out before the rest is compiled.
 */
export function takeTerminal(size: TerminalSize, ioctls: Ioctls): string {
  const { unlock, nonBlocking, takeControl, getModes, setModes } = ioctls;
  // A spawn makes its child's streams blocking, and the master is the host's too.
  return `BEGIN { ${NEW_BUFFER} ${unlock} and fcntl STDERR, 4, ${nonBlocking} and syswrite STDOUT, $path . "\\n" or
syswrite(STDOUT, "!" . $!), exit 1 } open $report, ">&STDOUT"; sysread STDIN, $none, 1;
open STDIN, "+<", $path and ioctl STDIN, ${takeControl}, 0 and ioctl STDIN, ${getModes}, $buffer and
ioctl STDIN, ${setModes}, $buffer |= pack "L", ${IUTF8} and ${setSize(size, ioctls)} and
open STDOUT, ">&STDIN" and open STDERR, ">&STDIN" or syswrite($report, "!" . $!), exit 1;`;
}

/** An expression that sizes the terminal on STDIN. */
export function setSize({ columns, rows }: TerminalSize, ioctls: Ioctls): string {
  return `ioctl STDIN, ${ioctls.setSize}, $size = pack "S4", ${rows}, ${columns}`;
}

/**
 * Code that prints the state of the terminal on STDIN: whether it is canonical, echoes and has anything to read, and how
 * many bytes. With `flushesLine`, an unfinished line with none before it is then made readable.
 */
export function printState(ioctls: Ioctls, flushesLine: boolean): string {
  const { getModes, setModes, countUnread, localFlags, canonical } = ioctls;
  const flush = `if ($flags & ${canonical} and !$readable) { $raw = $buffer;
substr $raw, ${4 * localFlags}, 4, pack "L", $flags ^ ${canonical}; ioctl STDIN, ${setModes}, $_ for $raw, $buffer }`;
  // The select also waits until the terminal has taken in the keys that were on their way.
  return `${NEW_BUFFER} $count = $buffer; $readable = select $stdin = "\\1", undef, undef, 0;
ioctl STDIN, ${countUnread}, $count; ioctl STDIN, ${getModes}, $buffer or exit;
$flags = (unpack "L*", $buffer)[${localFlags}]; ${flushesLine ? flush : ""}
print join " ", $flags & ${canonical}, $flags & ${ECHO}, $readable, unpack "i", $count;`;
}
