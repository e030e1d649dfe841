import { Buffer } from "node:buffer";
import type { TreeRules } from "../core/containment.ts";
import { LONGEST_NAME, type ProcessDetails, type ProcessEntry, SIGHUP_BIT } from "./process-table.ts";

/** Programs that stay behind to hold a clipboard or a credential. */
const HELPER = /^(\S*\/)?(xclip|xsel|wl-copy|git[ -]credential-cache--daemon)( |$)/;
const OPENERS = "xdg-open|xdg-email|gvfs-open|gnome-open|kde-open\\d?|exo-open|wslview|sensible-browser";
const OPENER = new RegExp(`^(${OPENERS})$`);
const OPENER_CALL = new RegExp(
  `(^|[;|&(\\n]|\\b(then|else|do|exec))\\s*(\\w+=\\S*\\s+)*(\\S*/)?(${OPENERS}|gio open|open) +(?!--(help|version))`,
);
const QUOTED = /'[^']*'|"(\\.|[^"\\])*"/g;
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
  return spellingsOf(spare).some((name) => words.includes(name));
}

/** Each name whole, and as the kernel would cut it. */
export function spellingsOf(spare: readonly string[]): string[] {
  return spare.flatMap((name) => [name, Buffer.from(name).toString("utf8", 0, LONGEST_NAME)]);
}

/** Tells the leftovers that a command plainly meant to leave from those that it forgot. */
export function meantToStay(
  { command, env }: TreeRules,
  details: ProcessDetails,
  hostIgnored: number,
): (entry: ProcessEntry) => boolean {
  const script = command[command.findIndex((word) => /^-[a-z]*c$/.test(word)) + 1 || command.length];
  const onlyOpens = opensAndStartsNoJob(script ?? command.slice(0, 2).join(" "));
  const underNohup = nohupCommands(script ?? "");
  const ownValue = (entry: ProcessEntry, name: string): string => {
    const value = details.variableOf(entry, name);
    return value === (env[name] ?? "") ? "" : value;
  };

  // Node, nginx and others stop ignoring SIGHUP as they start. What remains of nohup is bash's `_`, and the script's text.
  const isUnderNohup = (entry: ProcessEntry): boolean => {
    if (hostIgnored & SIGHUP_BIT) return false;
    if (entry.ignored & SIGHUP_BIT || ownValue(entry, "_").endsWith("/nohup")) return true;
    return underNohup.some((words) => {
      const own = wordsOf(details.commandOf(entry));
      // A subshell shows the whole script as its arguments.
      return words.length > 0 && !own.includes("nohup") && words.every((word) => own.includes(word));
    });
  };

  return (entry) =>
    onlyOpens || OPENER.test(entry.name) || isUnderNohup(entry) || HELPER.test(details.commandOf(entry)) ||
    ownValue(entry, LAUNCHED) !== "";
}

/** An opener leaves no trace on what it starts, so the script has to show that nothing else was put in the background. */
function opensAndStartsNoJob(script: string): boolean {
  const bare = script.replace(QUOTED, "_");
  const jobs = bare.split(BACKGROUND).slice(0, -1).map((text) => text.split(/&&|\|\||[;\n]/).at(-1) ?? "");
  return [bare, ...jobs].every((text) => OPENER_CALL.test(text));
}

/** The literal words of each command that a script runs under nohup. npx leaves its own name out of its title. */
function nohupCommands(script: string): string[][] {
  return [...script.matchAll(/\bnohup\s+(?:npx\s+)?([^;&|\n]*)/g)]
    .map(([, text = ""]) => wordsOf(text.replace(/\d*[<>].*|\S*[$*]\S*/g, "")));
}

/** Folders are left out, since a program shows by the path at which it was found. */
function wordsOf(text: string): string[] {
  return text.replace(/\S*\//g, "").match(/[\w.-]+/g) ?? [];
}
