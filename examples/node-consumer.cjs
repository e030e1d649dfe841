// node examples/node-consumer.cjs
const { CommandFailedError, runSync, textSync } = require("runleash");

console.log(textSync("git --version"));

try {
  runSync("git no-such-command", { timeout: "10s" });
} catch (error) {
  if (!(error instanceof CommandFailedError)) throw error;
  console.log(`git failed with exit code ${error.result.exitCode}`);
}
