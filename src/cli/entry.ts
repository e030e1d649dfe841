import { codeOf, messageOf } from "../core/fault.ts";
import { host } from "../runtimes/host.ts";
import { EXIT, notice } from "./terminal.ts";

/** Takes the arguments, and gives the exit code. */
export type Entry = (args: readonly string[]) => Promise<number>;

/** Turns whatever the command throws into a message and an exit code. `name` is what a user types to run it. */
export function entryOf(name: string, command: Entry): Entry {
  return async (args) => {
    if (host.system.refusal) {
      console.error(host.system.refusal);
      return EXIT.notStarted;
    }
    try {
      return await command(args);
    } catch (error) {
      if (codeOf(error) === "EPIPE") return EXIT.brokenPipe;
      const isUsage = error instanceof TypeError || error instanceof RangeError;
      await notice(messageOf(error) + (isUsage ? `\nSee ${name} --help` : ""));
      return isUsage ? EXIT.usage : EXIT.failed;
    }
  };
}
