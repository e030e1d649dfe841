// Installs the other runtimes that the suite runs on into .cache/, the first time. As a program, it prints one's path.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

const CACHE = fileURLToPath(new URL("../.cache", import.meta.url));
const call = (argv, options) =>
  execFileSync(argv[0], argv.slice(1), { stdio: ["ignore", "pipe", "inherit"], ...options });

/** The makers' own builds. */
const fromNpm = (spec, program) => ({
  program,
  install(cwd) {
    fs.mkdirSync(cwd, { recursive: true });
    const tarball = `${call(["npm", "pack", "--silent", spec], { cwd })}`.trim();
    call(["tar", "xzf", tarball, "--strip-components=1"], { cwd });
    fs.rmSync(path.join(cwd, tarball));
    fs.chmodSync(path.join(cwd, program), 0o755);
  },
});

const fromConda = (spec, program = "bin/node", ...flags) => ({
  program,
  install: (prefix) =>
    call(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", ...flags, spec], {
      env: { ...process.env, CONDA_OVERRIDE_WIN: "10" },
    }),
});

const bun = (version) =>
  fromNpm(`@oven/bun-linux-${process.arch === "arm64" ? "aarch64" : "x64"}@${version}`, "bin/bun");
const deno = (version) => fromNpm(`@deno/linux-${process.arch}-glibc@${version}`, "deno");

const RUNTIMES = {
  "node-current": fromConda("nodejs>=26"),
  "node-24": fromConda("nodejs=24"),
  "node-22": fromConda("nodejs=22"),
  "node-oldest": fromConda("nodejs=20.17"),
  "node-too-old": fromConda("nodejs=20.12"),
  "node-windows": fromConda("nodejs=22", "node.exe", "--platform", "win-64"),
  "bun-1.4": bun("1.4.5"),
  "bun-oldest": bun("1.3.0"),
  "bun-too-old": bun("1.2.0"),
  "deno-oldest": deno("2.4.0"),
  "deno-2.8": deno("2.8.0"),
  "deno-too-old": deno("2.3.7"),
};

export const NAMES = Object.keys(RUNTIMES);

export function runtimePath(name) {
  const { program, install } = RUNTIMES[name];
  const prefix = path.join(CACHE, name);
  if (!fs.existsSync(path.join(prefix, program))) install(prefix);
  return path.join(prefix, program);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(runtimePath(process.argv[2]));
