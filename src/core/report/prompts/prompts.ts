import { show } from "../../fault.ts";
import { plainText } from "../../output/plain-text.ts";
import { maskText } from "../../output/secrets/masker.ts";
import { readLinePrompt } from "./line-prompts.ts";
import type { Prompt, Question } from "./question.ts";
import { readWidget, unwrapQuestions } from "./widgets.ts";

/** Only this much is looked at, which bounds the cost on any output. */
const WINDOW = 4096;
const LONGEST_PROMPT = 400;
/** Moving the cursor to a column, or hiding it, near the end. A log does neither. */
// deno-lint-ignore no-control-regex -- it is an escape sequence.
const PLACES_CURSOR = /\x1b\[(\d*G|\?25[hl])[^]{0,32}$/;

/** The question that the output ends in. */
export function readQuestion(output: string, secrets: readonly string[] = []): Question | null {
  const end = output.slice(-WINDOW);
  const lines = maskText(unwrapQuestions(plainText(end)), secrets).split("\n").map((line) =>
    line.length > LONGEST_PROMPT ? "." : line
  );
  return readWidget(lines, PLACES_CURSOR.test(end)) ?? readLinePrompt(lines);
}

export function promptOf(question: Question | null | undefined): Prompt | null {
  if (!question) return null;
  return Object.freeze({ type: question.type, text: question.text, safeToRespond: question.ownAnswer !== undefined });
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
  return promptOf(readQuestion(text));
}
