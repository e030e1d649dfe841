import type { ByteSource, SpawnBackend, SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { closeQuietly, fs, orNull } from "../system/builtins.ts";
import { lateReader } from "./late-reader.ts";
import { descriptorSink } from "./node-streams.ts";
import { openEnds, type PipeSupply } from "./pipe-supply.ts";
import { CAPABILITIES, type Spawn } from "../runtime.ts";

const STDIO = ["stdin", "stdout", "stderr"] as const;

interface Pipe {
  readonly name: typeof STDIO[number];
  readonly hostEnd: number;
  readonly childEnd: number;
}

/**
 * Gives children real pipes where the runtime would give them sockets, so that `/dev/stdout` opens, stderr merges in
 * true order and SIGPIPE works. `readFrom` takes over a descriptor, and closes it when it is done.
 */
export function withRealPipes(
  spawn: Spawn,
  supply: PipeSupply,
  readFrom: (fd: number) => ByteSource,
): SpawnBackend {
  function attach(child: SpawnedProcess, pipes: readonly Pipe[]): SpawnedProcess {
    const attached: { -readonly [Key in keyof SpawnedProcess]: SpawnedProcess[Key] } = { ...child };
    for (const { name, hostEnd, childEnd } of pipes) {
      closeQuietly(childEnd);
      if (name === "stdin") attached.stdin = descriptorSink(hostEnd);
      else attached[name] = lateReader(hostEnd, child.exited, readFrom);
    }
    return attached;
  }

  function spawnThrough(
    request: SpawnRequest,
    names: readonly Pipe["name"][],
    slots: number[] | null,
  ): ReturnType<Spawn> {
    if (!slots) return spawn(request);
    const pipes = names.flatMap((name, index) => orNull(() => open(name, slots[index] as number)) ?? []);
    slots.forEach(closeQuietly);
    const closeAll = (): void => pipes.flatMap((pipe) => [pipe.hostEnd, pipe.childEnd]).forEach(closeQuietly);
    const undo = (error: unknown): never => {
      closeAll();
      throw error;
    };
    if (pipes.length < names.length) {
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
    capabilities: CAPABILITIES,
    openPipe: () => supply.openPipe(),
    spawn(request: SpawnRequest): ReturnType<Spawn> {
      const names = STDIO.filter((name) => request[name] === "pipe");
      const taken = names.length > 0 ? supply.take(names.length) : null;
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
  return { name, hostEnd: isInput ? write : read, childEnd: isInput ? read : write };
}
