import type { SpawnBackend } from "../core/backend.ts";
import { host } from "../runtimes/host.ts";

/** How bash and zsh spell `<(…)`, alone or as the value of a flag. */
const DESCRIPTOR_PATH = /(?:^|[=@])\/(?:dev|proc\/self)\/fd\/(\d+)$/;

/** Lets the command have the descriptors that our own arguments name. Bun and Node would close some of them. */
export function passingDescriptors(backend: SpawnBackend): SpawnBackend {
  const descriptors = process.argv.map((word) => Number(DESCRIPTOR_PATH.exec(word)?.[1]))
    .filter((fd) => fd > 2 && host.system.inspect(`/dev/fd/${fd}`));
  return descriptors.length === 0
    ? backend
    : { ...backend, spawn: (request) => backend.spawn({ ...request, descriptors }) };
}
