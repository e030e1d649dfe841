// node scripts/stress.mjs [node] [node-helper] [bun] [deno]: a long mixed load, and a crowded machine. Linux only.
import { spawnSync } from "node:child_process";

const HOSTS = {
  "node": { argv: [process.execPath, "--expose-gc"] },
  "node-helper": { argv: [process.execPath, "--expose-gc"], env: { RUNLEASH_SPAWN_HELPER: "always" } },
  "bun": { argv: ["node_modules/bun/bin/bun.exe"] },
  "deno": { argv: ["node_modules/deno/deno", "run", "--allow-all", "--v8-flags=--expose-gc"] },
};

const chosen = process.argv.slice(2);
for (const name of chosen.length > 0 ? chosen : Object.keys(HOSTS)) {
  const { argv: [program, ...flags], env } = HOSTS[name];
  console.log(`=== ${name} ===`);
  const scripts = [[program, ...flags, "tests/stress/host.mjs"], [
    process.execPath,
    "tests/stress/crowded.mjs",
    program,
    ...flags,
  ]];
  for (const [file, ...args] of scripts) {
    const { status, stderr } = spawnSync(file, args, {
      stdio: ["ignore", "inherit", "pipe"],
      env: { ...process.env, ...env },
      encoding: "utf8",
      timeout: 600_000,
      killSignal: "SIGKILL",
    });
    // A stray rejection or a warning shows on stderr, and a hang as a kill.
    if (status === 0 && stderr === "") continue;
    console.log(`FAILED (${status ?? "it hung"})\n${stderr}`);
    process.exitCode = 1;
  }
}
