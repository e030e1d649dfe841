import type { ByteSource, SpawnBackend, SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { closeQuietly, fs } from "../system/builtins.ts";
import { lateReader } from "./late-reader.ts";
import { descriptorSink } from "./node-streams.ts";
import { openEnds, type PipeSlots } from "./pipe-supply.ts";
import type { Runtime } from "../runtime.ts";

const STDIO = ["stdin", "stdout", "stderr"] as const;

interface Pipe {
  readonly name: typeof STDIO[number];
  readonly slot: number;
  readonly hostEnd: number;
  readonly childEnd: number;
}

/**
 * Gives children real pipes where the runtime would give them sockets, so that `/dev/stdout` opens, stderr merges in
 * true order and SIGPIPE works. `readFrom` takes over a descriptor, and closes it when it is done.
 */
export function withRealPipes(
  spawn: Runtime["spawnNative"],
  slots: PipeSlots,
  readFrom: (fd: number) => ByteSource,
): SpawnBackend {
  function sourceOf({ slot, hostEnd }: Pipe, { exited }: SpawnedProcess): ByteSource {
    const source = lateReader(hostEnd, exited, readFrom);
    let isCancelled = false;
    return {
      pump: (accept) =>
        source.pump(accept).then(() => isCancelled ? closeQuietly(slot) : slots.giveBack(slot), (error: unknown) => {
          closeQuietly(slot);
          throw error;
        }),
      cancel(): void {
        isCancelled = true;
        source.cancel();
      },
    };
  }

  function attach(child: SpawnedProcess, pipes: readonly Pipe[]): SpawnedProcess {
    const attached: { -readonly [Key in keyof SpawnedProcess]: SpawnedProcess[Key] } = { ...child };
    for (const pipe of pipes) {
      closeQuietly(pipe.childEnd);
      if (pipe.name !== "stdin") attached[pipe.name] = sourceOf(pipe, child);
      else {
        // Nothing tells when the last reader of an input has gone, so its slot is not used again.
        closeQuietly(pipe.slot);
        attached.stdin = descriptorSink(pipe.hostEnd);
      }
    }
    return attached;
  }

  function spawnThrough(
    request: SpawnRequest,
    names: readonly Pipe["name"][],
    taken: number[] | null,
  ): ReturnType<typeof spawn> {
    if (!taken) return spawn(request);
    const pipes: Pipe[] = [];
    const closeAll = (): void =>
      [...taken, ...pipes.flatMap((pipe) => [pipe.hostEnd, pipe.childEnd])].forEach(closeQuietly);
    const undo = (error: unknown): never => {
      closeAll();
      throw error;
    };
    try {
      for (const [index, name] of names.entries()) pipes.push(open(name, taken[index] as number));
    } catch {
      // The host is out of descriptors, or has changed its user or lost /proc since the slots were made.
      closeAll();
      return spawn(request);
    }
    try {
      const piped = { ...request };
      for (const { name, childEnd } of pipes) piped[name] = { fd: childEnd };
      if (request.stderr === "stdout") piped.stderr = piped.stdout;
      const spawning = spawn(piped);
      return "then" in spawning ? spawning.then((child) => attach(child, pipes), undo) : attach(spawning, pipes);
    } catch (error) {
      return undo(error);
    }
  }

  return {
    local: true,
    openPipe: () => slots.openPipe(),
    spawn(request: SpawnRequest): ReturnType<typeof spawn> {
      const names = STDIO.filter((name) => request[name] === "pipe");
      const taken = names.length > 0 ? slots.take(names.length) : null;
      return taken instanceof Promise
        ? taken.then((late) => spawnThrough(request, names, late))
        : spawnThrough(request, names, taken);
    },
  };
}

/** Each end is opened apart, so the host's can be non-blocking while the child's blocks as it expects. */
function open(name: Pipe["name"], slot: number): Pipe {
  const { O_RDONLY, O_WRONLY, O_NONBLOCK } = fs.constants;
  const isInput = name === "stdin";
  const [read, write] = openEnds(slot, O_RDONLY | (isInput ? 0 : O_NONBLOCK), O_WRONLY | (isInput ? O_NONBLOCK : 0));
  return { name, slot, hostEnd: isInput ? write : read, childEnd: isInput ? read : write };
}
