#!/usr/bin/env node
/**
 * The `runleash` command line. Importing this module runs it.
 *
 * @module
 */
import { codeOf, messageOf } from "../core/fault.ts";
import { host } from "../runtimes/host.ts";
import { runCommand, SUBCOMMANDS } from "./run-command.ts";
import { EXIT, notice } from "./terminal.ts";

async function main(args: readonly string[]): Promise<number> {
  if (host.system.refusal) {
    console.error(host.system.refusal);
    return EXIT.notStarted;
  }
  const [first = "", ...rest] = args;
  try {
    if (first === "server") return await (await import("./server-command.ts")).serverCommand(rest);
    if (first === "group") return await (await import("./group-command.ts")).groupCommand(rest);
    return await runCommand(args);
  } catch (error) {
    if (codeOf(error) === "EPIPE") return EXIT.brokenPipe;
    const isUsage = error instanceof TypeError || error instanceof RangeError;
    await notice(
      messageOf(error) + (isUsage ? `\nSee runleash ${SUBCOMMANDS.includes(first) ? `${first} ` : ""}--help` : ""),
    );
    return isUsage ? EXIT.usage : EXIT.failed;
  }
}

void main(process.argv.slice(2)).then((code) => process.exit(code));
