// containment-host.mjs <who> <script> <how the run or the host ends>
import { SUBJECT } from "./runtimes.mjs";

const [who, script, ending] = process.argv.slice(2);
const timeout = ending === "timeout" ? 1000 : 30_000;
const args = ["-c", script];

/** Each asks with SIGTERM, and has whatever options reach furthest. */
const RUNS = {
  "runleash": async () => (await import(SUBJECT)).run(["sh", ...args], { timeout, killDelay: 300 }),
  "execa": async () =>
    (await import("execa")).execa("sh", args, {
      timeout,
      forceKillAfterDelay: 300,
      killDescendants: true,
      cleanup: true,
    }),
  "tinyexec": async () => (await import("tinyexec")).x("sh", args, { timeout }),
  "nano-spawn": async () => (await import("nano-spawn")).default("sh", args, { timeout }),
  "zx": async () => (await import("zx/core")).$({ timeout, quiet: true, prefix: "exec " })`sh ${args}`,
  "dax": async () => await (await import("dax")).$`sh ${args}`.quiet().timeout(timeout),
};

RUNS[who]().catch(() => {});
setTimeout(() => process.exit(), 20_000);
process.stdin.once("data", () => {
  if (ending === "exit") process.exit();
  if (ending !== "throw") return;
  setTimeout(() => {
    throw new Error("uncaught");
  });
});
