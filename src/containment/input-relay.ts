import { Child } from "../core/child.ts";
import type { InputReceiver } from "../core/containment.ts";
import { defer, ignore } from "../core/promises.ts";
import type { Guardian } from "./guardian.ts";
import { type OperatingSystem, SYSTEM_PATH } from "./os.ts";
import type { TerminalModes } from "./terminal.ts";

/** Copies stdin to stdout. On stderr it says once that it is ready, and then each time that the terminal is resized. */
const COPY = `$| = 1; $SIG{WINCH} = sub { syswrite STDERR, "." }; syswrite STDERR, ".";
for (;;) { select(my $stdin = "\\1", undef, undef, undef) > 0 or next;
my $count = sysread STDIN, my $keys, 65536; $count ? print $keys : defined $count || !$!{EAGAIN} ? exit : next }`;
const RELAY = `PATH=${SYSTEM_PATH}; [ ! -t 0 ] || stty raw -echo; exec perl -e "$1"`;

/**
 * Reads the host's stdin through a small process. Unlike the runtime's own stream, that can be ended in the middle of a
 * read, works for a blocking call, and hears of a resize without a signal handler in the host.
 */
export async function relayInput(
  to: InputReceiver,
  os: OperatingSystem,
  guardian: Guardian,
  modes: TerminalModes,
): Promise<(() => Promise<void>) | null> {
  if (os.platform === "win32" || os.lacks("run")) return null;
  const isTerminal = os.isTerminal(0);
  const guard = guardian.guard({ killDelay: 0, containment: "process", spare: [] }, true);
  const saved = isTerminal ? await modes.save(true) : null;
  const spawned = await os.startInputReader(["/bin/sh", "-c", RELAY, "sh", COPY]).catch(() => null);
  const relay = spawned && new Child(spawned);
  const ready = defer<boolean>();
  let isReady = false;
  guard.update(null, relay?.pid ?? null);
  void relay?.ended.then(() => guard.update(null, null));
  void spawned?.stdout.pump(to.onKeys).catch(ignore).then(to.onEnd);
  void Promise.resolve(
    spawned?.stderr.pump((chunk) => {
      if (isReady) to.onResize();
      else if (chunk[0] === ".".charCodeAt(0)) ready.resolve(isReady = true);
    }),
  ).catch(ignore).then(() => ready.resolve(false));

  async function close(): Promise<void> {
    relay?.kill("SIGKILL");
    spawned?.stdout.cancel();
    await relay?.ended;
    if (saved) await modes.restore(saved, true);
    if (isTerminal) modes.leave();
    guard.release();
  }
  return await ready.promise ? close : await close().then(() => null);
}
