import type { System } from "../system.ts";

/** A system that notes the first file that the host may not look at, where a plain one would say that it is not there. */
export interface ReadScope {
  readonly system: System;
  /** The flag that would have let it look, or `null` while it has seen all that it asked for. */
  missingFlag(): string | null;
}

export function readScope(system: System): ReadScope {
  if (!system.lacks("read")) return { system, missingFlag: () => null };
  let missing: string | null = null;
  const noting =
    <Rest extends unknown[], Seen>(look: (path: string, ...rest: Rest) => Seen) =>
    (path: string, ...rest: Rest): Seen => {
      const flag = system.lacks("read", path);
      missing ??= flag && `${flag} for ${JSON.stringify(path)}`;
      return look(path, ...rest);
    };
  const { inspect, realPath, readText } = system;
  return {
    system: { ...system, inspect: noting(inspect), realPath: noting(realPath), readText: noting(readText) },
    missingFlag: () => missing,
  };
}
