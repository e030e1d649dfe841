import type { Environment } from "../../backend.ts";
import { plainText } from "../../output/plain-text.ts";
import type { Prompt } from "./question.ts";

/** What a command seems to have been waiting for. It is a heuristic, and later releases may add to the list. */
export type StallCode = "needs-password" | "needs-confirmation" | "needs-terminal" | "package-lock" | "editor-or-pager";

/** Why a run that did not end well seems to have been stuck. */
export interface Stall {
  /** For programs. */
  readonly code: StallCode;
  /** For people: what it waited for, and what to do. */
  readonly message: string;
}

const MESSAGES: Readonly<Record<StallCode, string>> = {
  "needs-password":
    "It was waiting for a password or other credentials. Supply them another way, such as a token or key",
  "needs-confirmation": "It was waiting for a confirmation. Pass its flag for that, such as --yes",
  "needs-terminal": "It needs a terminal, and an unattended command has none. Pass its non-interactive flag",
  "package-lock": "It was waiting for a package manager's lock. Let the other install finish first",
  "editor-or-pager": "It was waiting in an editor or pager. Pass its flag for that, such as -m or --no-pager",
};

const WANTS_VALUE = "It was waiting for an answer. Give that as an argument, or pass its flag for taking the defaults";

/** The more particular come first: git and vim also complain of a terminal. */
const SIGNS: readonly (readonly [StallCode, RegExp])[] = [
  [
    "needs-password",
    /could not read (Username|Password) for|terminal prompts disabled|a password is required|required to read the password|no askpass program/i,
  ],
  [
    "editor-or-pager",
    /Waiting for your editor|Vim: (Warning|Error)|problem with the editor|EDITOR unset|(\(END\)|--More--(\(\d+%\))?)\s*$/,
  ],
  [
    "package-lock",
    /Could not get lock|Waiting for cache lock|Unable to (acquire the dpkg|lock database)|waiting for file lock|holding the yum lock|Waiting for the other yarn|Another active Homebrew|Waiting to acquire.{0,40} lock/i,
  ],
  [
    "needs-terminal",
    /\/dev\/tty\b.{0,3} (No such device|Device not configured)|(open|read) ['"]?\/dev\/tty\b|not a (tty|terminal)|no tty present|must be (run from|connected to) a terminal|Inappropriate ioctl|Raw mode is not supported/i,
  ],
  ["needs-confirmation", /\[y\/n\] Abort\.\s*$/i],
];

/** A complaint further up than this was not what stopped the command. */
const RECENT_LINES = 5;

export function findStall(prompt: Prompt | null, endings: readonly string[]): Stall | null {
  const recent = endings.map((text) => plainText(text).trimEnd().split("\n").slice(-RECENT_LINES).join("\n"));
  const sign = SIGNS.find(([, pattern]) => recent.some((text) => pattern.test(text)))?.[0];
  const asked = prompt && (prompt.type === "password" ? "needs-password" : "needs-confirmation");
  const code = sign === "editor-or-pager" ? sign : asked ?? sign;
  const wantsValue = code === "needs-confirmation" && (prompt?.type === "text" || prompt?.type === "choice");
  return code ? Object.freeze({ code, message: wantsValue ? WANTS_VALUE : MESSAGES[code] }) : null;
}

/**
 * Variables that tell common tools not to ask questions, and not to open an editor or pager. None of them says yes to
 * anything on your behalf, apart from taking a package's default configuration.
 *
 * @example
 * ```ts
 * import { nonInteractiveEnv, run } from "runleash";
 * await run("git --version", { env: { ...nonInteractiveEnv, LANG: "C" } });
 * ```
 */
export const nonInteractiveEnv: Environment = Object.freeze({
  CI: "true",
  DEBIAN_FRONTEND: "noninteractive",
  GIT_TERMINAL_PROMPT: "0",
  GCM_INTERACTIVE: "never",
  GH_PROMPT_DISABLED: "1",
  SSH_ASKPASS_REQUIRE: "never",
  PIP_NO_INPUT: "1",
  COMPOSER_NO_INTERACTION: "1",
  DENO_NO_PROMPT: "1",
  TF_INPUT: "0",
  NONINTERACTIVE: "1",
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  GIT_MERGE_AUTOEDIT: "no",
  EDITOR: "true",
  VISUAL: "true",
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  SYSTEMD_PAGER: "cat",
  AWS_PAGER: "",
});
