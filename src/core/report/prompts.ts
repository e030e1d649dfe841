import { show } from "../fault.ts";
import { plainText } from "../output/plain-text.ts";

/** The kinds of question that are recognised. */
export type PromptType = "password" | "confirm" | "overwrite" | "license" | "press-key";

/** A question that output ends in. */
export interface Prompt {
  /** What it asks for. `password` covers other credentials too. */
  readonly type: PromptType;
  /** The question, as plain text. */
  readonly text: string;
  /** Whether `respondToPrompt` has an answer of its own for it. */
  readonly safeToRespond: boolean;
}

/** Only this much is looked at, which bounds the cost on any output. */
const WINDOW = 4096;
const LONGEST_PROMPT = 400;

const CREDENTIAL = new RegExp(
  String.raw`^(?:[?>] )?(?:\[[^\]]*\] |\(\S+\) )?` +
    String
      .raw`(?:\S+'s |(?:[\w ]+ - |please )?(?:enter|re-?enter|retype|repeat|confirm|verify|type|what is)\b[^:]{0,60} |` +
    String.raw`(?:(?!\w+(?:ing|ed) |invalid|wrong|bad|incorrect|no |error)[\w-]+ ){0,2})` +
    String.raw`(?:password|pass ?phrase|passcode|pin|otp|username(?= for ))` +
    String.raw`(?: (?:for|again|of|to)\b.*| ?[(\[].*[)\]])? ?[:?\u203a\xbb>](?: \u203a| \[input is hidden\])?$`,
  "i",
);
// The arrows here and above are escaped to keep the build ASCII, which loads faster.
const CHOICES =
  /[([] ?(y(?:es)?) ?(?:[/|,]|or) ?(no?)(?:\/[^ )]{1,16})? ?[)\]][ ?:\u203a\xbb>]*(?:[([]\w+[)\]][ ?:]*)?$/i;
const YES_OR_NO = /\by(?:es)?\/no?[ ?:]*$|\[y\]es, \[n\]o.*:$/i;
const DEFAULT_YES = /\? \((?:y|yes)\)$|\? \[(?:y|yes)\]:?$/i;
const DEFAULT_NO = /[([](?:n|no)[)\]][ ?:]*$/i;
/** The questions of rm, cp and mv name no choices, and take anything but yes for no. */
const TOOL_QUESTION = /^(?:\S+: )?(?:remove|overwrite|replace|descend|override)\b.*\?$/i;
/** A field that offers its default, as in `npm init` and `ssh-keygen`. */
const FIELD = /^[a-z]+(?: [a-z]+)?: \(.+\)$|^Enter .* \(.+\):$/;
const PRESS_KEY =
  /^[-.( ]*(?:please )?(?:press|hit) (?:any key|a key|[<[]?(?:enter|return)[>\]]?)(?! \+)(?: (?:to|when|for)\b.*|[ .:)-]*)$/i;

/** The prompt that the text ends in, and what may be answered to it unasked. */
export function readPrompt(text: string): { readonly prompt: Prompt; readonly answer: string | null } | null {
  const lines = plainText(text.slice(-WINDOW)).split("\n");
  const isUnfinished = lines.at(-1)?.trim() !== "";
  // A question may stand on the line above its cursor, or above a bare `>>>`.
  if (/^[\s>]*$/.test(lines.at(-1) ?? "")) lines.pop();
  const line = lines.pop()?.trim() ?? "";
  if (line === "" || line.length > LONGEST_PROMPT) return null;
  const found = (type: PromptType, answer: string | null): ReturnType<typeof readPrompt> => (
    { prompt: Object.freeze({ type, text: line, safeToRespond: answer !== null }), answer }
  );

  const [, yes, no] = CHOICES.exec(line) ?? [];
  const asksYesOrNo = yes !== undefined || YES_OR_NO.test(line) ||
    (isUnfinished &&
      (DEFAULT_YES.test(line) || TOOL_QUESTION.test(line) || (line.includes("?") && DEFAULT_NO.test(line))));
  if (!asksYesOrNo) {
    if (isUnfinished && CREDENTIAL.test(line)) return found("password", null);
    if (PRESS_KEY.test(line)) {
      return /licen[cs]e|accept|agree/i.test(line) ? found("license", null) : found("press-key", "");
    }
    if (!isUnfinished || !FIELD.test(line)) return null;
    return /pass(word| ?phrase)|secret|token/i.test(line) ? found("password", null) : found("confirm", "");
  }
  const context = /accept|agree/i.test(line) ? `${lines.slice(-3).join(" ")} ${line}` : "";
  if (/licen[cs]e|\bEULA\b|\bterms\b/i.test(context)) return found("license", null);
  if (/overwrit|\breplace\b|already exists/i.test(line) && !/^(\S+: )?remove\b/.test(line)) {
    return found("overwrite", null);
  }
  const prefersNo = (no?.startsWith("N") && yes?.startsWith("y")) || DEFAULT_NO.test(line) || TOOL_QUESTION.test(line);
  // Trusting an unknown host's key is nobody's default.
  if (prefersNo || /continue connecting/i.test(line)) return found("confirm", null);
  return found("confirm", /\byes\b/i.test(line) ? "yes" : "y");
}

/**
 * The question that the text ends in, or `null`. It reads through colour codes, and needs no final line break.
 *
 * @example
 * ```ts
 * import { detectPrompt } from "runleash";
 * detectPrompt("Continue? [Y/n] "); // { type: "confirm", text: "Continue? [Y/n]", safeToRespond: true }
 * ```
 */
export function detectPrompt(text: string): Prompt | null {
  if (typeof text !== "string") throw new TypeError(`detectPrompt takes a string; got ${show(text)}`);
  return readPrompt(text)?.prompt ?? null;
}
