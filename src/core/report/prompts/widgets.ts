import { type Question, SECRET_FIELD, typeOfConfirmation } from "./question.ts";

// The symbols are escaped to keep the build ASCII, which loads faster. clack has ASCII ones too, for plain terminals.
const CLACK_OPEN = /^[\u25c6\u25b2*x] {2}(?=\S)/;
const CLACK_BAR = /^[\u2502|]( {2}|$)/;
const CLACK_END = /^[\u2514\u2014]( {2}|$)/;
const CLACK_TOGGLE = /^[\u25cf\u25cb> ] .+ \/ [\u25cf\u25cb> ] \S/;
const CLACK_OPTION = /^([\u25cf\u25cb\u25fb\u25fc>]|\[[ +\u2022]\]) /;

/** What inquirer and prompts put below a question: options, hints and errors. */
const BELOW_QUESTION = /^([ >\u203a\u276f\u25ef\u25c9\u2191\u2193(]|Instructions:|$)/;
const OPTION = /^ *([\u276f\u25ef\u25c9]|\d+\) )/;
const KEY_HINT = /^\u2191.?\u2193/;
/** What follows the title: the arrow of prompts, or inquirer's default or hint. */
const AFTER_TITLE = / [\u203a\u00bb](?: |$).*| [([][^([]*[)\]]$/;
const YES_OR_NO = /\(y\/n\)$/i;
const TOGGLE = / [\u203a\u00bb] .+ \/ .+$/;
const HIDDEN = /\[(input is (masked|hidden)|hidden)\]/;

const COLUMNS = 80;

/** clack takes only a carriage return for Enter. */
const ENTER = "\r";
// deno-lint-ignore no-control-regex -- the arrow keys are escape sequences.
const ONLY_KEYS = /^(\x1b\[[A-D]|[ \t])*$/;

/**
 * A question from inquirer, prompts or clack. Those draw several lines and read single keys, and none is answered
 * unasked. `placesCursor`: the output ends in a move of the cursor.
 */
export function readWidget(allLines: readonly string[], placesCursor: boolean): Question | null {
  const lines = allLines.slice(0, allLines.findLastIndex((line) => line.trim() !== "") + 1);
  return readClack(lines) ?? readInquirer(lines, placesCursor || lines.length === allLines.length);
}

/** With no terminal, inquirer breaks a question at 80 columns, between words. */
export function unwrapQuestions(text: string): string {
  const lines: string[] = [];
  let lastPiece = "";
  for (const line of text.split("\n")) {
    const firstWord = /^ ?[^\s\u276f]+/.exec(line)?.[0] ?? "";
    const wouldNotFit = lastPiece.length <= COLUMNS && lastPiece.length + firstWord.length >= COLUMNS;
    const isRest = firstWord !== "" && wouldNotFit && lines.at(-1)?.startsWith("? ") && !/^[?>\u2714] /.test(line);
    lines.push(isRest ? `${lines.pop()?.trimEnd()} ${line.trimStart()}` : line);
    lastPiece = line;
  }
  return lines.join("\n");
}

function readClack(lines: readonly string[]): Question | null {
  const start = lines.findLastIndex((line) => !CLACK_BAR.test(line) && !CLACK_END.test(line));
  const [heading = "", ...rest] = lines.slice(Math.max(0, start));
  const body = rest.slice(0, -1).map((line) => line.replace(CLACK_BAR, ""));
  // A success has the same symbol as a question, and a closing message the same corner. But a bare bar parts those two.
  if (!CLACK_OPEN.test(heading) || !CLACK_END.test(rest.at(-1) ?? "") || !body.at(-1)) return null;
  const text = heading.replace(CLACK_OPEN, "").trim();
  if (body.some((line) => CLACK_TOGGLE.test(line))) {
    // A y or an n answers at once, so an Enter after it would answer the next question.
    return { type: typeOfConfirmation(text, []), text, title: text, keysFor: toggleKeys("y", "n") };
  }
  return body.some((line) => CLACK_OPTION.test(line)) ? menu(text, text) : field(text, text);
}

function readInquirer(lines: readonly string[], isOpen: boolean): Question | null {
  const start = lines.findLastIndex((line) => /^\? \S/.test(line));
  if (start < 0) return null;
  const [text, below] = [(lines[start] as string).trim(), lines.slice(start + 1)];
  // An option's description may be any text, but then the hint on keys comes last.
  if (!below.every((line) => BELOW_QUESTION.test(line)) && !KEY_HINT.test(below.at(-1) ?? "")) return null;
  const title = text.replace(AFTER_TITLE, "");
  if (below.some((line) => /^ *\d+\) /.test(line))) return { ...field(text, title), type: "choice" };
  if (below.some((line) => OPTION.test(line)) || (below.length > 1 && below.some((line) => line.startsWith("> ")))) {
    return menu(text, title);
  }
  // The lines of `git status --porcelain=v2` also begin with a question mark. A yes-or-no question is a line prompt.
  if (!isOpen || YES_OR_NO.test(text)) return null;
  if (!TOGGLE.test(text)) return field(text, title);
  return { type: typeOfConfirmation(text, []), text, title, keysFor: toggleKeys(`1${ENTER}`, `0${ENTER}`) };
}

function field(text: string, title: string): Question {
  const type = SECRET_FIELD.test(title) || HIDDEN.test(text) ? "password" : "text";
  return { type, text, title, keysFor: (answer) => answer + ENTER };
}

/** Typing an option's name would not pick it, and the Enter after it would pick another. */
function menu(text: string, title: string): Question {
  return { type: "choice", text, title, keysFor: arrowKeys };
}

function arrowKeys(answer: string): string | null {
  return ONLY_KEYS.test(answer) ? answer + ENTER : null;
}

function toggleKeys(yes: string, no: string): (answer: string) => string | null {
  return (answer) => /^y(es)?$/i.test(answer) ? yes : /^no?$/i.test(answer) ? no : arrowKeys(answer);
}
