import type { Amounts, ProcessTrees, Resource } from "../containment.ts";
import { type FaultCode, type Interruption, startFailure } from "../fault.ts";
import { formatDuration, formatSize } from "./units.ts";

/** When several limits are passed at once, the first of these is reported. */
export const RESOURCES: readonly Resource[] = ["processes", "memory", "cpu"];

const LIMITS: Readonly<
  Record<Resource, { option: string; code: FaultCode; deed: string; format(amount: number): string }>
> = {
  processes: { option: "processLimit", code: "process-limit", deed: "had more processes", format: String },
  memory: { option: "memoryLimit", code: "memory-limit", deed: "used more memory", format: formatSize },
  cpu: { option: "cpuLimit", code: "cpu-limit", deed: "used more CPU time", format: formatDuration },
};

export function overLimit(resource: Resource, limit: number): Interruption {
  const { option, code, deed, format } = LIMITS[resource];
  return { status: "resource-limit", code, message: `Command ${deed} than its ${option} of ${format(limit)}` };
}

/** Whether the tree was stopped for something that it could take more of while it cleans up. */
export function isGrowing(interruption: Interruption | null | undefined): boolean {
  return interruption?.code === "memory-limit" || interruption?.code === "process-limit";
}

export function refuseUnenforced(limits: Amounts, trees: ProcessTrees, isLocal: boolean): Interruption | null {
  for (const resource of RESOURCES) {
    const why = limits[resource] !== Infinity && trees.whyUnmeasured(resource, isLocal);
    if (why) return startFailure("limit-unavailable", `The ${LIMITS[resource].option} cannot be enforced: ${why}`);
  }
  return null;
}
