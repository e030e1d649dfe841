import type { System } from "../system.ts";
import { isRecord, wrong } from "./checks.ts";
import { makePlan, type Plan } from "./plan.ts";
import type { Purpose } from "./routes.ts";
import { readSettings, type Settings } from "./settings.ts";

const STAGE_OPTIONS = ["cwd", "env", "okCodes", "argv0", "terminal"];

export function isPipeline(command: unknown): command is { readonly pipeline: unknown } {
  return isRecord(command) && "pipeline" in command;
}

/** Settles each stage of a pipeline, from the settings of the whole. */
export function planStages(
  { pipeline: stages, ...others }: { readonly pipeline: unknown },
  whole: Settings,
  purpose: Purpose,
  system: System,
): { readonly plan: Plan; readonly settings: Settings }[] {
  const [other] = Object.keys(others);
  if (other) throw new TypeError(`Only pipeline goes in place of a command; give ${other} with the options`);
  if (!Array.isArray(stages) || stages.length === 0) wrong("The stages", "an array of at least one command", stages);
  return Array.from(stages, (stage, index) => {
    const [command, own] = readStage(stage, index);
    const settings = readSettings(own, settingsFor(index, stages.length, whole));
    const feedsNextStage = index < stages.length - 1;
    return { settings, plan: makePlan(command, settings, { ...purpose, feedsNextStage }, system) };
  });
}

function readStage(stage: unknown, index: number): [command: unknown, options: unknown] {
  if (!isRecord(stage)) return [stage, undefined];
  const { command, ...own } = stage;
  const unknown = Object.keys(own).find((key) => !STAGE_OPTIONS.includes(key));
  if (unknown) wrong(`Each option of stage ${index + 1}`, `one of command, ${STAGE_OPTIONS.join(", ")}`, unknown);
  return [command, own];
}

/** Input belongs to the first stage and stdout to the last. Everything else applies to each. */
function settingsFor(index: number, count: number, whole: Settings): Settings {
  const settings = { ...whole };
  const { stdout, stderr } = whole;
  if (index > 0) {
    Object.assign(settings, { input: undefined, stdin: undefined, inputLimit: undefined });
    // The first stage has already emptied the file.
    if (typeof stderr === "object" && stderr.file !== undefined) {
      settings.stderr = { ...stderr, append: true };
      if (typeof stdout === "object" && stdout.file === stderr.file) settings.stdout = { ...stdout, append: true };
    }
  }
  if (index < count - 1) {
    Object.assign(settings, { stdout: "ignore", onStdout: undefined, stdoutMonitors: undefined });
    if (stderr === "stdout") settings.stderr = "capture";
  }
  return settings;
}
