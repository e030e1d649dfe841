import type { StreamName } from "../../backend.ts";
import { show } from "../../fault.ts";
import { plainText } from "../../output/plain-text.ts";
import type { Cursor, Replay } from "../../output/readers/replay.ts";
import { readQuestion } from "../../report/prompts/prompts.ts";
import type { Question } from "../../report/prompts/question.ts";
import { ENDING_BYTES } from "../../stdio/streams.ts";

const ERROR_LINE = /^[>\u203a] \S/m;

/** Finds the question that a live process has asked, and that has had no answer yet. */
export class OpenPrompt {
  readonly #replay: Replay;
  readonly #secrets: readonly string[];
  /** Where the streams stood at the last write. */
  #answeredUpTo: Cursor = { stdout: 0, stderr: 0 };
  #answeredTitle: string | undefined;

  constructor(replay: Replay, secrets: readonly string[]) {
    this.#replay = replay;
    this.#secrets = secrets;
  }

  /** The process has been written to, which answers whatever it had asked. */
  onWrite(): void {
    this.#answeredUpTo = this.#replay.end;
  }

  find(): Question | null {
    const questions = this.#replay.byRecency.map((stream) => this.#findIn(stream));
    return questions.find((question) => question?.type === "password") ?? questions.find(Boolean) ?? null;
  }

  /** What to write for the answer, or for the question's own. It throws if nothing may be. */
  keysFor({ type, text, title, ownAnswer, keysFor }: Question, given: string | undefined): string {
    if (type === "password") throw new Error(`respondToPrompt never answers a password prompt: ${show(text)}`);
    const answer = given?.replace(/\r?\n$/, "") ?? ownAnswer;
    if (answer === undefined) throw new Error(`This ${type} prompt needs an explicit answer: ${show(text)}`);
    // A second line would answer a question that nobody has seen.
    if (/[\r\n]/.test(answer)) throw new TypeError("answer must be one line");
    const keys = keysFor ? keysFor(answer) : `${answer}\n`;
    if (keys === null) {
      throw new TypeError(
        `This prompt takes keys: "" for the marked option, or "\\x1b[B" for each step down: ${show(text)}`,
      );
    }
    this.#answeredTitle = title;
    return keys;
  }

  #findIn(stream: StreamName): Question | null {
    const output = this.#replay.lastText(
      stream,
      Math.min(ENDING_BYTES, this.#replay.end[stream] - this.#answeredUpTo[stream]),
    );
    const question = readQuestion(output, this.#secrets);
    // A prompt is drawn again for each key of its answer. That asks nothing new, unless an error stands below it.
    const [title, plain] = [this.#answeredTitle, plainText(output)];
    const isEcho = title !== undefined && plain.startsWith(title) && question?.text.startsWith(title) &&
      !ERROR_LINE.test(plain);
    return isEcho ? null : question;
  }
}
