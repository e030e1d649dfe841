import assert from "node:assert/strict";
import { inspectOnWindows } from "../../../src/runtimes/system/files.ts";
import { test } from "../../support/test.ts";

test("Windows: an App Execution Alias is a program, though it cannot be followed", () => {
  const failing = (code) => () => {
    throw Object.assign(new Error(code), { code });
  };
  const alias = { statSync: failing("EACCES"), lstatSync: () => ({}) };
  assert.equal(inspectOnWindows("C:\\WindowsApps\\winget.exe", alias).isExecutable, true);
  assert.equal(inspectOnWindows("C:\\denied\\a.exe", { ...alias, lstatSync: failing("EACCES") }), null);
  assert.equal(inspectOnWindows("C:\\dangling.exe", { ...alias, statSync: failing("ENOENT") }), null);
  assert.equal(inspectOnWindows("C:\\missing.exe", { ...alias, statSync: () => undefined }), null);
});
