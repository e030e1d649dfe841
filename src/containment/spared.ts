import { Buffer } from "node:buffer";
import type { TreeRules } from "../core/containment.ts";
import { LONGEST_NAME, type ProcessDetails, type ProcessEntry, SIGHUP_BIT } from "./process-table.ts";

/** Programs that stay behind to hold a clipboard or a credential. */
const HELPER = /^(\S*\/)?(xclip|xsel|wl-copy|git[ -]credential-cache--daemon)( |$)/;
const OPENERS = "xdg-open|xdg-email|gio|gvfs-open|gnome-open|kde-open\\d?|exo-open|wslview|sensible-browser|open";
const OPENER = new RegExp(`^(${OPENERS})$`);
const OPENER_CALL = new RegExp(`(^|[;|&(\\n]|\\b(then|else|do|exec))\\s*(\\w+=\\S*\\s+)*(\\S*/)?(${OPENERS})\\s`);
/** The `&` that starts a background job, as against those in `&&` and `2>&1`. */
const BACKGROUND = /(?<![&<>|])&(?![&>])/;
/** GLib sets it for each program that it launches from a desktop file. */
const LAUNCHED = "GIO_LAUNCHED_DESKTOP_FILE_PID";

/** The name that a user would know a process by. The kernel's may be cut short, or be that of Node's main thread. */
export function nameOf(entry: ProcessEntry, details: ProcessDetails): string {
  const program = details.programOf(entry);
  return program && (program.startsWith(entry.name) || entry.name.includes("MainThread")) ? program : entry.name;
}

/** Whether `spare` names it. The guardian's `is_spared` has the same rule. */
export function isNamed(entry: ProcessEntry, details: ProcessDetails, spare: readonly string[]): boolean {
  const words = [entry.name, entry.name.split(/[ :]/)[0], details.programOf(entry)];
  return spare.some((name) =>
    words.includes(name) || words.includes(Buffer.from(name).toString("utf8", 0, LONGEST_NAME))
  );
}

/** Tells the leftovers that a command plainly meant to leave from those that it forgot. */
export function meantToStay(
  { command, env }: TreeRules,
  details: ProcessDetails,
  host: ProcessEntry | undefined,
): (entry: ProcessEntry) => boolean {
  const script = command[command.findIndex((word) => /^-[a-z]*c$/.test(word)) + 1 || command.length] ?? "";
  // An opener leaves no trace on what it starts, so the command's text has to say that nothing else was started.
  const jobs = script.split(BACKGROUND).slice(0, -1).map((text) => text.split(/&&|\|\||[;\n]/).at(-1) ?? "");
  const onlyOpens = OPENER.test(command[0]?.replace(/^.*\//, "") ?? "") ||
    [script, ...jobs].every((text) => OPENER_CALL.test(text));
  const hasOwn = (entry: ProcessEntry, name: string): string =>
    details.variableOf(entry, name) === (env[name] ?? "") ? "" : details.variableOf(entry, name);

  // Node stops ignoring SIGHUP as it starts. What remains is bash's `_`, and the words after nohup in the command.
  const nohupWords = [...script.matchAll(/\bnohup\s+(?:\S*\bnode\s+)?([^;&|<>\n]*)/g)]
    .flatMap(([, words = ""]) => words.match(/[\w./-]{2,}/g) ?? []);
  const isNodeUnderNohup = (entry: ProcessEntry): boolean =>
    details.programOf(entry) === "node" && (hasOwn(entry, "_").endsWith("/nohup") ||
      details.commandOf(entry).split(" ").some((word) => nohupWords.includes(word)));
  const isUnderNohup = (entry: ProcessEntry): boolean =>
    !((host?.ignored ?? 0) & SIGHUP_BIT) && ((entry.ignored & SIGHUP_BIT) !== 0 || isNodeUnderNohup(entry));

  return (entry) =>
    onlyOpens || OPENER.test(entry.name) || isUnderNohup(entry) || HELPER.test(details.commandOf(entry)) ||
    hasOwn(entry, LAUNCHED) !== "";
}
