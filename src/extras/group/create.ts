import type { Runner, RunnerOptions } from "../../core/calls/api.ts";
import type { Host } from "../../core/system.ts";
import type { Group } from "./api.ts";
import { MemberGroup } from "./group.ts";
import { readGroupOptions } from "./options.ts";
import { destinationOf } from "./output/destination.ts";
import { Printer } from "./output/printer.ts";
import { forProbes } from "./readiness.ts";

/** Members are named one by one, so the first lines have to leave room for the names that most stacks have. */
const USUAL_NAME_WIDTH = 6;

export function makeGroup(
  { system, clock: hostClock }: Host,
  createRunner: (defaults: RunnerOptions) => Runner,
  options: unknown,
  nameWidth: number = USUAL_NAME_WIDTH,
): Group {
  const config = readGroupOptions(options);
  const printer = new Printer(destinationOf(config.output, system), system.clock, nameWidth);
  const { backend, clock = hostClock, concurrency } = config.defaults;
  const probeRunner = createRunner({
    ...forProbes(config.defaults),
    backend,
    clock: config.defaults.clock,
    concurrency,
  });
  const newRunner = (): Runner => createRunner(config.defaults);
  const group = new MemberGroup({ config, probeRunner, newRunner, printer, system, clock });
  const calls: Record<keyof Group, (name: unknown, command: unknown, options: unknown) => unknown> = {
    start: (name, command, own) => group.start(name, command, own),
    run: (name, command, own) => group.run(name, command, own),
    wait: () => group.wait(),
    stop: () => group.stop(),
    [Symbol.asyncDispose]: () => group.stop(),
  };
  // Inside, input is unknown until checked. The types follow the options only here.
  return calls as Group;
}
