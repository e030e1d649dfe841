import { plainText } from "../../../core/output/plain-text.ts";
import { maskText } from "../../../core/output/secrets/masker.ts";
import type { Prompt } from "../../../core/report/prompts/question.ts";

/** An unfinished line such as a REPL, a debugger, a shell or a pager leaves, or any question. */
const ASKS = /(?:^[^<]*>|[?\u203a\u276f\xbb]|[>$#] |^\(\w+\) |^[^\d]*% |^\.\.\. +|^:|\(END\)|--More--.*) ?$/;
/** A label may as well be followed by a result. */
const MAY_ASK = /: ?$/;
const LONGEST_PROMPT = 200;

export interface GuessedPrompt {
  readonly prompt: Prompt;
  readonly isLikely: boolean;
}

/** A prompt that `detectPrompt` does not know by its words. Only a job's silence after it makes it one. */
export function guessPrompt(output: string, secrets: readonly string[]): GuessedPrompt | null {
  const plain = maskText(plainText(output), secrets);
  const line = plain.slice(plain.lastIndexOf("\n") + 1);
  if (line.length > LONGEST_PROMPT || !(ASKS.test(line) || MAY_ASK.test(line))) return null;
  return { prompt: { type: "text", text: line.trim(), safeToRespond: false }, isLikely: ASKS.test(line) };
}
