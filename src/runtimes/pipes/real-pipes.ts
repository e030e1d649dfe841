import type { ByteSink, ByteSource, SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import type { Spawn } from "../runtime.ts";
import { closeQuietly } from "../system/builtins.ts";

const STDIO = ["stdin", "stdout", "stderr"] as const;
export type StdioName = typeof STDIO[number];

/** A pipe of ours for one of a child's streams. */
export interface Pipe {
  readonly name: StdioName;
  readonly childEnd: number;
  /** Present for a named pipe. */
  readonly path?: string;
  /** Hands the host's end over to a reader or writer. */
  attach(exited: Promise<unknown>): ByteSource | ByteSink;
  /** Closes the host's end instead. */
  discard(): void;
}

/** Opens pipes for those of the streams that it can serve. It throws if the host is out of descriptors. */
export type OpenPipes = (names: readonly StdioName[]) => Pipe[] | Promise<Pipe[]>;

/**
 * Gives children real pipes where the runtime would give them its own, which may be sockets. So `/dev/stdout` opens,
 * stderr merges in true order, SIGPIPE works, and another process can take over the reading.
 */
export function withRealPipes(spawn: Spawn, openPipes: OpenPipes): Spawn {
  function spawnThrough(request: SpawnRequest, pipes: readonly Pipe[]): ReturnType<Spawn> {
    if (pipes.length === 0) return spawn(request);
    const piped = { ...request };
    for (const { name, childEnd } of pipes) piped[name] = { fd: childEnd };
    if (request.stderr === "stdout") piped.stderr = piped.stdout;
    const undo = (error: unknown): never => {
      discardPipes(pipes);
      throw error;
    };
    try {
      const spawning = spawn(piped);
      return "then" in spawning ? spawning.then((child) => attach(child, pipes), undo) : attach(spawning, pipes);
    } catch (error) {
      return undo(error);
    }
  }

  return (request) => {
    // With a terminal, only our own wrapper uses these streams, and the runtime's own are cheaper.
    if (request.terminal) return spawn(request);
    const pipes = openPipes(STDIO.filter((name) => request[name] === "pipe"));
    return "then" in pipes ? pipes.then((late) => spawnThrough(request, late)) : spawnThrough(request, pipes);
  };
}

/** Opens a pipe for each stream, or none. */
export function openEach(names: readonly StdioName[], open: (name: StdioName) => Pipe): Pipe[] {
  const pipes: Pipe[] = [];
  try {
    for (const name of names) pipes.push(open(name));
    return pipes;
  } catch (error) {
    discardPipes(pipes);
    throw error;
  }
}

function discardPipes(pipes: readonly Pipe[]): void {
  for (const { childEnd, discard } of pipes) {
    closeQuietly(childEnd);
    discard();
  }
}

function attach(child: SpawnedProcess, pipes: readonly Pipe[]): SpawnedProcess {
  const attached = { ...child, pipePaths: pipes.flatMap(({ path }) => path ?? []) };
  for (const pipe of pipes) {
    closeQuietly(pipe.childEnd);
    Object.assign(attached, { [pipe.name]: pipe.attach(child.exited) });
  }
  return attached;
}
