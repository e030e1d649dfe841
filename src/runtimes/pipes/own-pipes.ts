import type { ByteSink, SpawnBackend } from "../../core/backend.ts";
import type { Runtime, Spawn } from "../runtime.ts";
import { hasOwnProc } from "../system/builtins.ts";
import { anonymousPipes } from "./anonymous-pipes.ts";
import type { ReadFrom } from "./late-reader.ts";
import { NamedPipes } from "./named-pipes.ts";
import type { PipeSupply } from "./pipe-supply.ts";
import { withRealPipes } from "./real-pipes.ts";

/** Gives the children of Node or Bun the best pipes that the system has. `spawnNative` is for our own tools. */
export function withOwnPipes(
  spawn: Spawn,
  spawnNative: Spawn,
  supply: PipeSupply,
  ends: { readonly readFrom: ReadFrom; writeTo(fd: number): ByteSink },
): Pick<SpawnBackend, "spawn" | "openPipe"> & Pick<Runtime, "pipeFolder"> {
  if (process.platform === "win32") return { spawn };
  const anonymous = anonymousPipes(supply, ends.readFrom, ends.writeTo);
  const named = new NamedPipes(spawnNative);
  return {
    spawn: withRealPipes(
      (request) => supply.makingRoom(() => spawn(request)),
      (names) => hasOwnProc() ? anonymous(names) : named.open(names),
    ),
    openPipe: () => supply.openPipe(),
    pipeFolder: () => hasOwnProc() ? null : named.folder(),
  };
}
