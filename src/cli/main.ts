#!/usr/bin/env node
/**
 * The `runleash` command line. Importing this module runs it.
 *
 * @module
 */

/** Each command is loaded alone, since reading code is much of a short run's time. */
async function main(args: readonly string[]): Promise<number> {
  const [first, ...rest] = args;
  if (first === "server") return await (await import("./server-command.ts")).main(rest);
  if (first === "group") return await (await import("./group-command.ts")).main(rest);
  return await (await import("./run-command.ts")).main(args);
}

void main(process.argv.slice(2)).then((code) => process.exit(code));

export {};
