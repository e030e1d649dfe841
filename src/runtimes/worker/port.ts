import { ignore } from "../../core/promises.ts";
import type { System, WorkerPort } from "../../core/system.ts";
import { HELPER_SWITCH } from "../node/large-host.ts";
import { workerModule } from "./code.ts";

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

export function startWorker(system: System): WorkerPort {
  return openPort(workerModule(system), system);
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
    env: { PATH: system.variable("PATH") ?? "", [HELPER_SWITCH]: system.variable(HELPER_SWITCH) ?? "" },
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
