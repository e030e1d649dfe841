#!/usr/bin/env node
/**
 * The `runleash` command line. Importing this module runs it.
 *
 * @module
 */
import { codeOf, messageOf } from "../core/fault.ts";
import { host } from "../runtimes/host.ts";
import { runCommand } from "./run-command.ts";
import { EXIT, notice } from "./terminal.ts";

async function main(args: readonly string[]): Promise<number> {
  if (host.system.refusal) {
    console.error(host.system.refusal);
    return EXIT.notStarted;
  }
  const isServer = args[0] === "server";
  try {
    if (!isServer) return await runCommand(args);
    const { serverCommand } = await import("./server-command.ts");
    return await serverCommand(args.slice(1));
  } catch (error) {
    if (codeOf(error) === "EPIPE") return EXIT.brokenPipe;
    const isUsage = error instanceof TypeError || error instanceof RangeError;
    await notice(messageOf(error) + (isUsage ? `\nSee runleash ${isServer ? "server " : ""}--help` : ""));
    return isUsage ? EXIT.usage : EXIT.failed;
  }
}

void main(process.argv.slice(2)).then((code) => process.exit(code));
