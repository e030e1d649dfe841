import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url)).replace(/[\\/]$/, "");

/** The compiler that builds the package, and the newest. Both are installed as `tsc`, so only a path tells them apart. */
export const TYPESCRIPT = ["typescript", "typescript-next"].map((name) => `${ROOT}/node_modules/${name}/bin/tsc`);

// `scripts/test.mjs` points the temporary folder at one that it removes afterwards.
const base = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "runleash-test-")));
fs.chmodSync(base, 0o755);
let count = 0;

/** A new folder with these files in it. A file that starts with `#!` is executable. */
export function folder(files = {}) {
  const dir = path.join(base, String(count++));
  fs.mkdirSync(dir);
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    fs.writeFileSync(path.join(dir, name), text, { mode: String(text).startsWith("#!") ? 0o755 : 0o644 });
  }
  return dir;
}

export const newPath = (name = "file") => path.join(folder(), name);
export const read = (file) => fs.readFileSync(file, "utf8");
export const exists = (file) => fs.existsSync(file);
