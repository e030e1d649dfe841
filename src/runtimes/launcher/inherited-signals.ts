import { SIGCHLD_BIT, SIGTERM_BIT } from "../../containment/process-table.ts";
import { ignore } from "../../core/promises.ts";
import { readText } from "../system/files.ts";

let wouldPassOn: boolean | undefined;

/**
 * Whoever started the host may have left signals blocked or ignored, and only Node undoes that. This ends an ignored
 * SIGCHLD, which throws every exit status away. It says whether children would inherit something that hinders a stop.
 */
export function checkInheritedSignals(hasProc: boolean): boolean {
  if (wouldPassOn !== undefined) return wouldPassOn;
  const status = hasProc ? readText("/proc/thread-self/status", 8192) ?? "" : "";
  const [blocked = 0, ignored = 0] = ["SigBlk", "SigIgn"].map((name) =>
    parseInt(new RegExp(`^${name}:.*(\\w{8})$`, "m").exec(status)?.[1] ?? "0", 16)
  );
  const mayIgnoreChildren = hasProc ? ignored & SIGCHLD_BIT : process.platform !== "win32";
  if (mayIgnoreChildren) process.on("SIGCHLD", ignore).off("SIGCHLD", ignore);
  return wouldPassOn = blocked !== 0 || (ignored & SIGTERM_BIT) !== 0;
}
