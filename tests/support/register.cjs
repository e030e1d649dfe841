// Lets an older Node load TypeScript, in the main thread and in the worker of the blocking calls.
const { isMainThread, workerData } = require("node:worker_threads");
const { pathToFileURL } = require("node:url");

const needsLoader = parseInt(process.versions.node) < 24;
if (needsLoader && (isMainThread || workerData?.sentCount)) {
  require("node:module").register("./loader.mjs", pathToFileURL(__filename));
}
