import type { OperatingSystem } from "../../containment/os.ts";
import { ignore } from "../../core/promises.ts";
import type { System, WorkerPort } from "../../core/system.ts";
import { checkInheritedSignals } from "../launcher/inherited-signals.ts";
import { HELPER_SWITCH } from "../node/large-host.ts";
import { closeQuietly, fs, O_PATH, orNull, PROC_SWITCH } from "../system/builtins.ts";
import { workerModule } from "./code.ts";

const LONGEST_START_MS = 10_000;
const WORKER_VARIABLES = ["PATH", "TMPDIR", "SystemRoot", HELPER_SWITCH, PROC_SWITCH];

/**
 * A blocked thread hears no events, so the worker reports even its own failure to load as a message. Each message
 * travels in a Map, where Deno does not look: it searches plain objects for ports, and a byte array byte by byte.
 */
function bootstrap(expression: string): string {
  return `
    const { port, sentCount } = process.getBuiltinModule("node:worker_threads").workerData;
    const send = (message, transfer) => {
      port.postMessage(new Map([[0, message]]), transfer);
      Atomics.add(sentCount, 0, 1);
      Atomics.notify(sentCount, 0);
    };
    const crash = (error) => send({ type: "crash", message: String(error?.message ?? error) });
    process.on("uncaughtException", crash).on("unhandledRejection", crash);
    (async () => {
      const handle = (await (${expression})).start(send);
      port.on("message", (envelope) => handle(envelope.get(0)));
    })().catch(crash);
  `;
}

export function startWorker(system: OperatingSystem): WorkerPort {
  // Only the main thread can change how a signal is handled.
  checkInheritedSignals(system.hasProc());
  const module = workerModule(system);
  return process.versions.bun || hasWorkingDirectory(system) ? openPort(module, system) : openElsewhere(module, system);
}

/** `process.cwd` may answer from a cache. */
function hasWorkingDirectory(system: System): boolean {
  return Boolean(system.lacks("read", ".")) || system.realPath(".") !== null;
}

/**
 * On Node and Deno, a worker cannot start without a working directory. So the host, which is blocked meanwhile, stands in a folder where
 * a relative path can do no harm, and then goes back.
 */
function openElsewhere(module: ReturnType<typeof workerModule>, system: OperatingSystem): WorkerPort {
  if (!system.hasProc() || !process.getBuiltinModule("node:worker_threads").isMainThread) {
    throw new Error("Blocking calls cannot start their worker, since the host's working directory is gone");
  }
  const home = fs.openSync("/proc/self/cwd", O_PATH);
  try {
    process.chdir("/proc/self/fdinfo");
    const port = openPort(module, system);
    port.post({ type: "ping" });
    port.receive(LONGEST_START_MS);
    return port;
  } finally {
    orNull(() => process.chdir(`/proc/self/fd/${home}`));
    closeQuietly(home);
  }
}

export function openPort({ expression, needsLoaders }: ReturnType<typeof workerModule>, system: System): WorkerPort {
  const { isMainThread, MessageChannel, receiveMessageOnPort, Worker } = process.getBuiltinModule(
    "node:worker_threads",
  );
  const { port1: port, port2: farPort } = new MessageChannel();
  /** Counts the messages that the worker has sent. */
  const sentCount = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(bootstrap(expression), {
    eval: true,
    workerData: { port: farPort, sentCount, servesMainThread: isMainThread },
    transferList: [farPort],
    // Neither flags nor NODE_OPTIONS may run the user's preloaded code a second time. Each plan brings its environment.
    ...needsLoaders ? {} : { execArgv: [] },
    env: Object.fromEntries(WORKER_VARIABLES.map((name) => [name, system.variable(name) ?? ""])),
    trackUnmanagedFds: false,
  });
  worker.on("error", ignore).unref();
  let received = 0;
  return {
    post: (message) => port.postMessage(new Map([[0, message]])),
    receive(waitMs: number): unknown {
      if (
        Atomics.load(sentCount, 0) === received &&
        (waitMs === 0 || Atomics.wait(sentCount, 0, received, waitMs) === "timed-out")
      ) return;
      const envelope = receiveMessageOnPort(port);
      if (envelope) received = received + 1 | 0;
      return (envelope?.message as Map<0, unknown> | undefined)?.get(0);
    },
    close(): void {
      port.close();
      worker.terminate().catch(ignore);
    },
  };
}
