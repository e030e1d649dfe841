// Lets an older Node load TypeScript, in the main thread and in the worker of the blocking calls.
const { isMainThread, workerData } = require("node:worker_threads");
const { pathToFileURL } = require("node:url");

const needsLoader = parseInt(process.versions.node) < 24;
if (needsLoader && (isMainThread || workerData?.sentCount)) {
  require("node:module").register("./loader.mjs", pathToFileURL(__filename));
}

// Node 20.17 passes no flags on to a worker that is given its own `env`.
if (process.versions.node.startsWith("20.17.")) {
  const threads = require("node:worker_threads");
  threads.Worker = class extends threads.Worker {
    constructor(code, options) {
      super(code, { execArgv: ["--require", __filename], ...options });
    }
  };
}
