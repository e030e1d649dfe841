import { Buffer } from "node:buffer";
import { quotePosix } from "../../../core/plan/quoting.ts";
import { PRINT_STATE } from "./saved-state.ts";

/** One command, and what the shell needs to report how it ended. */
export interface ShellCommand {
  readonly command: string;
  readonly shell: string;
  readonly stateFile: string;
  readonly hasTerminal: boolean;
}

/** It carries the command, which `pgrep -f` and `pkill -f` would find in the shell's own arguments. */
export const SETUP_VARIABLE = "RUNLEASH_SETUP";

/** `eval` keeps an open quote or here-document from taking in what follows. `&& :` keeps `set -e` from acting. */
export const SHELL_LINE =
  `eval "$${SETUP_VARIABLE}"; eval "$__runleash_command"; { __runleash_save && :; } 2>/dev/null`;

/** Linux takes 128 KiB for one variable, and quoting can make text four times as long. */
const LONGEST_INLINE_COMMAND = 30 * 1024;

/** The value of the setup variable, and what the state file has to hold at the start. */
export function setupFor({ command, shell, stateFile, hasTerminal }: ShellCommand): { setup: string; seed: string } {
  const file = quotePosix(stateFile);
  const isLong = Buffer.byteLength(command) > LONGEST_INLINE_COMMAND;
  const save = `{ ${PRINT_STATE}; } >>${file}`;
  // A terminal closes with its shell, which would end the jobs on it. A `>(tee)` among them waits for our streams.
  const holdTerminal =
    `; exec >/dev/null 2>&1; [ -z "$!" ] || { command printf %s "$__runleash_saved" >>${file}; wait; }`;
  const atExit = `{ __runleash_save && :; set +eux; } 2>/dev/null${hasTerminal ? holdTerminal : ""}`;
  // This expands to no word. It saves in a new shell, whose parent tells the command's own shell from a subshell.
  // The backslash keeps our own alias out of it.
  const saveInPassing = `$({ \\exec ${quotePosix(shell)} -c ${
    quotePosix(`[ $PPID != $1 ] || ${save}; exit $2`)
  } sh "$$" "$?"; } 2>/dev/null)`;
  const saveBefore = (builtin: string): string =>
    `shopt -s expand_aliases 2>/dev/null; alias ${builtin}=${quotePosix(`${builtin} ${saveInPassing}`)}`;
  const setup = [
    `unset ${SETUP_VARIABLE}`,
    isLong ? `__runleash_command=$(/bin/cat ${file}); : >${file}` : `__runleash_command=${quotePosix(command)}`,
    `__runleash_save() { set +v -- "$?"; [ -n "\${__runleash_saved-}" ] || ${save}; __runleash_saved=$1; return "$1"; }`,
    `trap ${quotePosix(atExit)} EXIT`,
    // Only bash outlasts a Ctrl-C that its child has handled, as a REPL does.
    `[ -n "$BASH_VERSION" ] || trap 'exit 130' INT`,
    // No trap runs after exec, and the command's own EXIT trap replaces ours.
    /\bexec\s+(?!\s|(\d*|\{\w+\})[<>]|&>)/.test(command) && saveBefore("exec"),
    /\btrap\b/.test(command) && saveBefore("exit"),
    // An ERR trap would run once more for the eval, unless that ends in exit. Only a whole command can be added to.
    /\bERR\b/.test(command) &&
    `(eval "set -n\n{ $__runleash_command\n}") 2>/dev/null && __runleash_command="$__runleash_command\nexit"`,
    ":",
  ];
  return { setup: setup.filter(Boolean).join("\n"), seed: isLong ? command : "" };
}
