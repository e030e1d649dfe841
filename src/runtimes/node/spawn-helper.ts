import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import type { Exit, Signal, SpawnedProcess } from "../../core/backend.ts";
import { defer, type Deferred, ignore } from "../../core/promises.ts";
import type { WrappedProcess, WrappedRequest } from "../launcher/launcher.ts";
import { systemError } from "../system/builtins.ts";
import { SPAWN_HELPER_SCRIPT } from "./spawn-helper-script.ts";

type Message =
  | [id: number, event: "ready" | "spawning" | "declined"]
  | [id: number, event: "started", pid: number, afterExec: string | null]
  | [id: number, event: "failed", code: string, message: string]
  | [id: number, event: "exited", code: number | null, signal: Signal | null];

interface PendingSpawn {
  /** Resolves with `null` when the command has certainly not run. */
  readonly started: Deferred<WrappedProcess | null>;
  readonly exited: Deferred<Exit>;
  stage: "sent" | "spawning" | "running";
  holdsHost: boolean;
}

/** A small heap keeps its own forks cheap. */
const FLAGS = ["--max-semi-space-size=1", "--input-type=commonjs"];

/** The host's side of one spawn helper process. It keeps the host alive only while it has a child to report on. */
export class SpawnHelper {
  readonly pid: number | undefined;
  /** Resolves when it takes requests, or with `false` if it dies first. */
  readonly ready: Promise<boolean>;
  isGone = false;
  readonly #process: ChildProcess;
  readonly #spawns: Map<number, PendingSpawn> = new Map();
  #lastId = 0;
  #holds = 0;
  #isRetired = false;

  constructor() {
    const { spawn } = process.getBuiltinModule("node:child_process");
    const stdio = ["pipe", "pipe", "ignore", 0, 1, 2] as const;
    const helper = spawn(process.execPath, [...FLAGS, "-e", SPAWN_HELPER_SCRIPT], {
      cwd: "/",
      env: {},
      stdio: [...stdio],
      detached: true,
    });
    const ready = defer<boolean>();
    const end = (): void => {
      ready.resolve(false);
      this.#end();
    };
    let unfinished = "";
    helper.on("error", end).unref();
    (helper.stdin as Socket | null)?.on("error", ignore).unref();
    (helper.stdout as Socket | null)?.unref().setEncoding("utf8").on("error", ignore).on("close", end).on(
      "data",
      (text: string) => {
        const lines = (unfinished + text).split("\n");
        unfinished = lines.pop() ?? "";
        ready.resolve(true);
        for (const line of lines) this.#receive(JSON.parse(line) as Message);
      },
    );
    this.#process = helper;
    this.pid = helper.pid;
    this.ready = ready.promise;
  }

  /** `stdio` holds the host's descriptors, and `null` for the null device. Gives `null` if the command did not run. */
  spawn(
    { file, args, argv0, cwd, env, execPattern }: WrappedRequest,
    stdio: readonly (number | null)[],
    umask: number,
  ): Promise<SpawnedProcess | null> {
    const id = ++this.#lastId;
    const pending: PendingSpawn = { started: defer(), exited: defer(), stage: "sent", holdsHost: true };
    this.#spawns.set(id, pending);
    this.hold(1);
    this.#send({ id, file, args, argv0, cwd, env, umask, stdio, execPattern });
    return pending.started.promise;
  }

  /** Counts the reasons to keep the host alive for an answer. */
  hold(change: 1 | -1): void {
    const answers = this.#process.stdout as Socket | null;
    // A closed socket would add a listener for each call, and Node warns of more than ten.
    if (answers?.destroyed) return;
    if ((this.#holds += change) > 0) answers?.ref();
    else answers?.unref();
  }

  /** Lets it end once its children have. */
  retire(): void {
    this.#isRetired = true;
    if (this.#spawns.size === 0) this.#process.stdin?.destroy();
  }

  #send(request: object): void {
    if (!this.isGone) this.#process.stdin?.write(`${JSON.stringify(request)}\n`);
  }

  #receive(message: Message): void {
    const [id] = message;
    const pending = this.#spawns.get(id);
    if (!pending) return;
    switch (message[1]) {
      case "spawning":
        pending.stage = "spawning";
        return;
      case "started":
        pending.stage = "running";
        return pending.started.resolve({
          pid: message[2],
          afterExec: message[3] ?? undefined,
          exited: pending.exited.promise,
          // Only its parent can be sure that the pid is still the child's.
          kill: (signal) => this.#send({ id, signal }),
          unref: () => this.#releaseHost(pending),
        });
      case "failed":
        pending.started.reject(systemError(message[2], message[3]));
        break;
      case "exited":
        pending.exited.resolve({ code: message[2], signal: message[3] });
        break;
      default:
        pending.started.resolve(null);
    }
    this.#spawns.delete(id);
    this.#releaseHost(pending);
    if (this.#isRetired) this.retire();
  }

  #releaseHost(pending: PendingSpawn): void {
    if (pending.holdsHost) this.hold(-1);
    pending.holdsHost = false;
  }

  #end(): void {
    this.isGone = true;
    this.#process.stdin?.destroy();
    const lost = systemError("ELOST", "the helper process that started it has died");
    for (const { stage, started, exited } of this.#spawns.values()) {
      if (stage === "sent") started.resolve(null);
      else (stage === "spawning" ? started : exited).reject(lost);
    }
    this.#spawns.clear();
  }
}
