// Lets Node 20 load TypeScript, in the main thread and in the worker of the blocking calls.
const { isMainThread, workerData } = require("node:worker_threads");
const { pathToFileURL } = require("node:url");

if (isMainThread || workerData?.bell) require("node:module").register("./loader.mjs", pathToFileURL(__filename));
