import { test as nodeTest } from "node:test";

const before = (version, major, minor) => {
  const [itsMajor, itsMinor] = version?.split(".").map(Number) ?? [];
  return itsMajor === major && itsMinor < minor;
};

/** platforms.md lists what these versions lack. */
export const isOldDeno = before(process.versions.deno, 2, 8);
export const isOldBun = before(process.versions.bun, 1, 4);

/** Whether the library has /proc. Without it, it takes the routes that it has for macOS. */
export const hasProc = process.platform === "linux" && process.env.RUNLEASH_PROC !== "off";
export const isDenoWithoutProc = !hasProc && Boolean(process.versions.deno);
export const withProc = { skip: !hasProc };

/** The widest `containment` that can be had. */
export const TREE = hasProc ? "tree" : "group";

/** Bun 1.3 ignores the option `skip`. */
export const test = isOldBun
  ? (name, ...rest) => rest[0].skip ? nodeTest.skip(name, () => {}) : nodeTest(name, ...rest)
  : nodeTest;
