/** Whether a version such as `20.16.0` is that release or a later one. */
function isAtLeast(version: string, major: number, minor: number): boolean {
  const [itsMajor = 0, itsMinor = 0] = version.split(".").map(Number);
  return itsMajor > major || (itsMajor === major && itsMinor >= minor);
}

/** Whether this is that runtime, and older than that release. */
export function isBefore(runtime: "bun" | "deno", major: number, minor: number): boolean {
  const version = process.versions[runtime];
  return version !== undefined && !isAtLeast(version, major, minor);
}

/** Why the running runtime cannot keep the promise, or `null` when it can. */
export function versionRefusal(): string | null {
  const { deno, bun, node } = process.versions;
  // An older Deno ignores `detached`, so a stop would miss the tree. An older Node has no `getBuiltinModule`.
  const [name, version, isSupported, needed] = deno
    ? ["Deno", deno, isAtLeast(deno, 2, 4), "2.4"]
    : bun
    ? ["Bun", bun, isAtLeast(bun, 1, 3), "1.3"]
    : [
      "Node",
      node,
      isAtLeast(node, 22, 3) || (isAtLeast(node, 20, 16) && !isAtLeast(node, 21, 0)),
      isAtLeast(node, 21, 0) ? "22.3" : "20.16",
    ];
  return isSupported ? null : `runleash needs ${name} ${needed} or newer, and this is ${name} ${version}`;
}
