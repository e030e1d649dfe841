import { Buffer } from "node:buffer";
import fs from "node:fs";
import { copyBytes } from "../../../core/output/bytes.ts";
import { gapMark } from "../transcript.ts";
import { type PrivateFolder, removeFile } from "./folder.ts";

/** A full log keeps at least this much of the latest output. */
const LATEST_BYTES = 2 ** 20;
const ROOM_FOR_MARK = 64;
/** Many small writes cost memory, however few their bytes are. */
const MOST_HELD_CHUNKS = 256;

export interface LogRules {
  /** Output of up to this size fits in an answer, and needs no file. */
  readonly answerLimit: number;
  readonly logLimit: number;
}

/** All of one command's output. A log that is full keeps its first half, and starts the second over. */
export class Log {
  /** Its path, once there is a file. */
  file: string | undefined;
  /** The bytes in the file, or waiting for it. */
  size = 0;
  /** The bytes that are missing from its middle. */
  omitted = 0;
  /** Why it was given up, such as a full disk. */
  failure: unknown;
  readonly #folder: PrivateFolder;
  readonly #name: string;
  readonly #rules: LogRules;
  #held: Uint8Array[] = [];
  #fd: number | undefined;
  #markLength = 0;

  constructor(folder: PrivateFolder, name: string, rules: LogRules) {
    this.#folder = folder;
    this.#name = name;
    this.#rules = rules;
  }

  write(bytes: Uint8Array): void {
    if (this.failure || bytes.length === 0) return;
    if (this.#fd === undefined && this.size + bytes.length <= this.#rules.answerLimit) {
      this.size += bytes.length;
      if (this.#held.push(copyBytes(bytes)) > MOST_HELD_CHUNKS) this.#held = [Buffer.concat(this.#held)];
      return;
    }
    try {
      this.#append(this.#fd ?? this.#open(), bytes);
    } catch (error) {
      this.failure = error;
      this.remove();
    }
  }

  close(): void {
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
    [this.#fd, this.#held] = [undefined, []];
  }

  remove(): void {
    this.close();
    if (this.file) removeFile(this.file);
    this.file = undefined;
  }

  #open(): number {
    const { file, fd } = this.#folder.create(this.#name);
    [this.file, this.#fd, this.size] = [file, fd, 0];
    this.#append(fd, Buffer.concat(this.#held.splice(0)));
    return fd;
  }

  #append(fd: number, bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length;) {
      if (this.size >= this.#rules.logLimit) this.#dropMiddle(fd);
      const written = fs.writeSync(
        fd,
        bytes,
        at,
        Math.min(bytes.length - at, this.#rules.logLimit - this.size),
        this.size,
      );
      at += written;
      this.size += written;
    }
  }

  #dropMiddle(fd: number): void {
    const head = Math.floor(this.size / 2);
    const latest = Buffer.alloc(Math.min(LATEST_BYTES, Math.floor(head / 2) - ROOM_FOR_MARK));
    fs.readSync(fd, latest, 0, latest.length, this.size - latest.length);
    this.omitted += this.size - head - this.#markLength - latest.length;
    const mark = Buffer.from(gapMark(this.omitted));
    fs.ftruncateSync(fd, head);
    [this.size, this.#markLength] = [head, mark.length];
    this.#append(fd, Buffer.concat([mark, latest]));
  }
}
