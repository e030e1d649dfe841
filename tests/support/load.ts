import { execFileSync } from "node:child_process";
import { newPath, ROOT } from "./files.ts";

let program;

/** The argv of `fixtures/load.c` in one of its modes. */
export function load(...args) {
  if (!program) {
    execFileSync("cc", ["-O1", "-pthread", "-o", program = newPath("load"), `${ROOT}/tests/fixtures/load.c`]);
  }
  return [program, ...args.map(String)];
}
