import type { RunnerOptions } from "../../core/calls/api.ts";
import { isRecord, wrong } from "../../core/plan/checks.ts";
import type { LeftoverPolicy } from "../../core/plan/options.ts";
import { readSettings, type Settings } from "../../core/plan/settings.ts";

/** The bytes of one output that a model is given. */
export const OUTPUT_LIMIT: number = 32 * 1024;

const FATE_OF_JOBS: Readonly<Record<LeftoverPolicy, string>> = {
  "stop-all": "Background jobs are stopped when it ends.",
  "stop": "Background jobs are stopped when it ends, but for daemons and jobs under nohup.",
  "keep": "Background jobs keep running after it ends.",
  "adopt": "Background jobs keep running after it ends, for as long as this tool's host does.",
};

/** Enough for programs to be found and to run, and nothing that tends to hold a credential. */
const MINIMAL_ENV = ["PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR"];
const WINDOWS_ENV = [
  "PATHEXT",
  "SystemRoot",
  "SystemDrive",
  "ComSpec",
  "TEMP",
  "TMP",
  "USERPROFILE",
  "APPDATA",
  "LOCALAPPDATA",
];

/** For a tool's description. */
export function fateOfJobs({ containment, leftovers = "stop" }: Settings): string {
  return FATE_OF_JOBS[containment === "process" ? "keep" : leftovers];
}

export function requireOptions(options: unknown): void {
  if (!isRecord(options)) wrong("The options", "an object", options);
}

/** Lays a host's options over the defaults that all tools share, and checks them. */
export function withToolDefaults(
  given: RunnerOptions,
  leftovers: LeftoverPolicy,
): { options: RunnerOptions; settings: Settings } {
  const { backend, clock, concurrency, ...own } = given;
  if (readSettings(own).encoding === "bytes") wrong("encoding", "a text encoding", "bytes");
  const options = {
    ...own,
    // On a pipe, Python keeps what it prints in a buffer, which a timeout would lose.
    env: { PYTHONUNBUFFERED: "1", ...own.env },
    inheritEnv: own.inheritEnv ?? (process.platform === "win32" ? [...MINIMAL_ENV, ...WINDOWS_ENV] : MINIMAL_ENV),
    overflow: own.overflow ?? "ends",
    leftovers: own.leftovers ?? leftovers,
    check: true,
  };
  return { options: { ...options, backend, clock, concurrency }, settings: readSettings(options) };
}
