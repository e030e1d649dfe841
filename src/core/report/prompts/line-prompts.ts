import { type Question, SECRET_FIELD, typeOfConfirmation } from "./question.ts";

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
const TYPE_YES = /\b(type|enter) ['"]?yes\b.*[:?]$/i;
/** A list of keys, as from dpkg and `git add -p`. */
const KEY_LIST = /[([]\S(?:[,/|]\S){3,}[)\]](?: \[[^\]]*\])?[ ?:]*$/;
/** A line of a help text, which may well list the answers to some question. */
const HELP = /^(usage|example|syntax)s?:|^--?\w/i;
/** A field that offers its default, as in `npm init` and `ssh-keygen`. A log would not end such a line in a space. */
const FIELD_WITH_DEFAULT =
  /^(?:[a-z]+(?: [a-z]+)?: \(.+\) +|(package name|version|entry point|git repository|license|type): \(.+\)|Enter .* \(.+\): *)$/;
const LOGGED_VALUE =
  /^(error|warn(ing)?|fatal|info|debug|note|reason|status|result):|\((null|nil|undefined|unknown)\)/i;
/** Any other field, as in `openssl req`. */
const FIELD = /^[A-Z](?=[^:[]*[a-z])[^:]* \[[^\]]*\]:$|^(Please e|E)nter \w.*:$/;
/** A bare label or question counts only if a space after it shows that the cursor waits there. */
const BARE_FIELD =
  /^(([A-Z]\w* )?(user ?name|name|e-?mail( address)?|login|token|api key)( \(.*\))?:|[A-Z][\w ]+ \w+[?>]) $/i;
/** conda marks its default so. */
const MARKED_DEFAULT = /\((?:\[(y)\]\/n|y\/\[n\])\)\?$/;
const PRESS_KEY =
  /^[-.( ]*(?:please )?(?:press|hit) (?:any key|a key|[<[]?(?:enter|return)[>\]]?)(?! \+)(?: (?:to|when|for)\b.*|[ .:)-]*)$/i;

/** A question that is printed once, and answered with a line. */
export function readLinePrompt(allLines: readonly string[]): Question | null {
  const lines = [...allLines];
  const isUnfinished = lines.at(-1)?.trim() !== "";
  // A question may stand on the line above its cursor, or above a bare `>>>`.
  if (/^[\s>]*$/.test(lines.at(-1) ?? "")) lines.pop();
  const untrimmed = lines.pop()?.trimStart() ?? "";
  const text = untrimmed.trimEnd();
  if (HELP.test(text)) return null;
  if (isUnfinished && KEY_LIST.test(text)) return { type: "choice", text };
  const confirmation = readConfirmation(text, isUnfinished, lines);
  if (confirmation) return confirmation;
  if (isUnfinished && CREDENTIAL.test(text)) return { type: "password", text };
  if (PRESS_KEY.test(text)) {
    if (/\bor (type|enter|choose)\b/i.test(text)) return { type: "choice", text };
    return /licen[cs]e|accept|agree/i.test(text)
      ? { type: "license", text }
      : { type: "press-key", text, ownAnswer: "" };
  }
  const hasDefault = FIELD_WITH_DEFAULT.test(untrimmed) && !LOGGED_VALUE.test(text);
  if (!isUnfinished || !(hasDefault || FIELD.test(text) || BARE_FIELD.test(untrimmed))) return null;
  if (SECRET_FIELD.test(text)) return { type: "password", text };
  return hasDefault ? { type: "confirm", text, ownAnswer: "" } : { type: "text", text };
}

function readConfirmation(text: string, isUnfinished: boolean, context: readonly string[]): Question | null {
  const marked = MARKED_DEFAULT.exec(text);
  const [, yes, no] = marked ? ["", "y", marked[1] ? "n" : "N"] : CHOICES.exec(text) ?? [];
  const isQuestion = text.includes("?");
  const wantsWord = isUnfinished && TYPE_YES.test(text);
  const asks = yes !== undefined || YES_OR_NO.test(text) || wantsWord ||
    (isUnfinished && (DEFAULT_YES.test(text) || TOOL_QUESTION.test(text) || (isQuestion && DEFAULT_NO.test(text))));
  if (!asks) return null;
  const type = typeOfConfirmation(text, context);
  const prefersNo = (no?.startsWith("N") && yes?.startsWith("y")) || DEFAULT_NO.test(text) || TOOL_QUESTION.test(text);
  // Trusting an unknown host's key is nobody's default, and a finished line that asks nothing may be a log's.
  const isSafe = type === "confirm" && !prefersNo && !wantsWord && !/continue connecting/i.test(text) &&
    (isUnfinished || isQuestion);
  return { type, text, ownAnswer: isSafe ? /\byes\b/i.test(text) ? "yes" : "y" : undefined };
}
