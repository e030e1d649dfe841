export const RUNTIME = process.versions.deno ? "deno" : process.versions.bun ? "bun" : "node";

/** Node's users get the npm build; Deno's and Bun's get the source. */
export const SUBJECT = new URL(RUNTIME === "node" ? "../dist/index.js" : "../mod.ts", import.meta.url).href;

export const pathOf = (relative) =>
  process.getBuiltinModule("node:url").fileURLToPath(new URL(relative, import.meta.url));
