import { createGroup } from "../../mod.ts";
import { folder } from "./files.ts";
import { until } from "./processes.ts";

/** A group of shell lines in a folder of its own, whose output is kept. */
export function newGroup(options = {}) {
  let shown = "";
  const cwd = folder();
  const group = createGroup({ cwd, shell: true, output: (text) => void (shown += text), ...options });
  return {
    ...group,
    cwd,
    shown: () => shown,
    sees: (pattern) => until(() => pattern.exec(shown), `${pattern} in the output`),
    /** The notices, without the figures that vary. */
    notices: () =>
      [...shown.matchAll(/^(\S+) +\* (.*)/gm)].map(([, name, text]) =>
        `${name} ${text.replace(/ \(pid.*| after .*/, "")}`
      ),
    linesOf: (name) => [...shown.matchAll(new RegExp(`^${name} +\\| (.*)`, "gm"))].map(([, line]) => line),
  };
}

/** A shell line that waits for a file. It ends by itself within a minute. */
export const awaiting = (file) => `for _ in $(seq 4000); do [ -e ${file} ] && break; sleep 0.01; done`;
