import type { Clock } from "../../../core/backend.ts";
import type { Runner, RunningProcess } from "../../../core/calls/api.ts";
import { messageOf } from "../../../core/fault.ts";
import { textMonitor } from "../../../core/output/monitors/sinks.ts";
import { plainText } from "../../../core/output/plain-text.ts";
import { maskText } from "../../../core/output/secrets/masker.ts";
import type { Trace } from "../../../core/plan/options.ts";
import { shorten, visible } from "../../../core/report/message.ts";
import { ENDING_BYTES } from "../../../core/stdio/streams.ts";
import type { Screen } from "../../screen/screen.ts";
import { Transcript } from "../transcript.ts";
import { HINTS } from "./answer.ts";
import type { PrivateFolder } from "./folder.ts";
import { Job } from "./job.ts";
import { Log } from "./log.ts";
import type { ShellConfig } from "./options.ts";
import { JobOutput } from "./output.ts";
import { SETUP_VARIABLE, setupFor, SHELL_LINE } from "./script.ts";
import type { StateFile } from "./state-file.ts";
import type { Snapshot } from "./state.ts";

/** What the commands of one shell share. */
export interface ShellContext {
  readonly config: ShellConfig;
  readonly runner: Runner;
  readonly folder: PrivateFolder;
  readonly clock: Clock;
  /** The emulator takes long to load, so that waits for the first terminal. */
  loadScreen(): Promise<(process: RunningProcess) => Screen>;
}

export interface JobRequest {
  readonly id: string;
  readonly command: string;
  readonly hasTerminal: boolean;
  readonly snapshot: Snapshot;
  readonly stateFile: StateFile;
}

const LONGEST_TITLE = 60;

/** Starts a command in a shell of its own. It rejects if nothing started. */
export async function launchJob(context: ShellContext, request: JobRequest): Promise<Job> {
  const { config, runner, folder, clock } = context;
  const { id, command, hasTerminal, snapshot, stateFile } = request;
  const { shell, settings, settings: { encoding, tracer, secrets = [] } } = config;
  const { setup, seed } = setupFor({ command, shell, stateFile: stateFile.path, hasTerminal });
  stateFile.seed(seed);
  const log = new Log(folder, `${id}.log`, config);
  const transcript = new Transcript(config.answerLimit, settings, (bytes) => log.write(bytes));
  const output = new JobOutput(transcript, hasTerminal ? config.terminalSize?.rows ?? null : null, clock);
  const masked = maskText(command, secrets);
  const screenOf = hasTerminal ? await context.loadScreen().catch(refuseTerminal) : null;
  const process = await runner.start(SHELL_LINE, {
    shell,
    cwd: snapshot.cwd,
    inheritEnv: settings.inheritEnv && [],
    // An outermost bash whose stdin is a socket takes itself for a remote shell, and reads ~/.bashrc.
    env: { SHLVL: 1, ...Object.fromEntries(snapshot.variables), [SETUP_VARIABLE]: setup },
    ...hasTerminal ? { terminal: config.terminalSize ?? false } : { stderr: "stdout" },
    // The handle keeps only enough to tell a prompt, and to start the screen from.
    outputLimit: 16 * ENDING_BYTES,
    overflow: "tail",
    stdoutMonitors: [textMonitor((text) => output.write(text), { encoding })],
    tracer: tracer && ((trace) => tracer(asTyped(trace, masked))),
  });
  output.screen = screenOf?.(process);
  const title = visible(shorten(masked, LONGEST_TITLE));
  return new Job({ id, title, process, output, log, hasTerminal, secrets, clock });
}

/** A trace with the model's command in place of our own line. */
function asTyped(trace: Trace, command: string): Trace {
  const { [SETUP_VARIABLE]: _, ...env } = trace.env;
  return { ...trace, command: [...trace.command.slice(0, -1), command], env };
}

function refuseTerminal(cause: unknown): never {
  throw new Error(`No terminal can be had: ${plainText(messageOf(cause)).split("\n")[0]}. ${HINTS.noTerminal}`);
}
