/** The kinds of question that are recognised. Later releases may add to them. */
export type PromptType = "password" | "confirm" | "overwrite" | "license" | "press-key" | "text" | "choice";

/** A question that output ends in. */
export interface Prompt {
  /** What it asks for. `password` covers other credentials too. */
  readonly type: PromptType;
  /** The question, as plain text. */
  readonly text: string;
  /** Whether `respondToPrompt` has an answer of its own for it. */
  readonly safeToRespond: boolean;
}

/** A prompt, and how to answer it. */
export interface Question extends Omit<Prompt, "safeToRespond"> {
  /** What may be answered unasked. */
  readonly ownAnswer?: string | undefined;
  /** For a prompt that is redrawn as keys are typed: the part of its text that stays the same. */
  readonly title?: string;
  /** What to type for an answer, or `null` if it cannot take that one. By default, the answer and LF. */
  readonly keysFor?: (answer: string) => string | null;
}

/** Words that show a field to be for a credential. A field that hides what is typed looks like any other until then. */
export const SECRET_FIELD = /pass(word|code| ?phrase)|secret|token|\b(api|access|private)[ _-]?key|\b(pin|otp)\b/i;

/** The type of a yes-or-no question. `context` is the lines before it. */
export function typeOfConfirmation(line: string, context: readonly string[]): PromptType {
  const terms = /accept|agree/i.test(line) ? `${context.slice(-3).join(" ")} ${line}` : "";
  if (/licen[cs]e|\bEULA\b|\bterms\b/i.test(terms)) return "license";
  return /overwrit|\breplace\b|already exists/i.test(line) && !/^(\S+: )?remove\b/.test(line) ? "overwrite" : "confirm";
}
