// A Windows machine that exists only as a list of files.
import assert from "node:assert/strict";
import path from "node:path";
import { fakeBackend, runnerOn } from "./fakes.ts";

const FILES = {
  "c:\\bin\\git.exe": "",
  "c:\\bin\\both.com": "",
  "c:\\bin\\both.exe": "",
  "c:\\bin\\build.cmd": "@echo %1",
  "c:\\bin\\old.bat": "@echo %1",
  "c:\\bin\\a&b.cmd": "",
  "c:\\a;b\\odd.exe": "",
  "c:\\node\\node.exe": "",
  "c:\\work\\here.exe": "",
  "c:\\windows\\system32\\cmd.exe": "",
};
export const ENV = {
  Path: 'C:\\bin;;"C:\\a;b";C:\\node',
  PATHEXT: ".COM;.EXE;.BAT;.CMD",
  SystemRoot: "C:\\Windows",
  Foo: "1",
};

export function windows(overrides = {}, more = {}) {
  const files = { ...FILES, ...more };
  const backend = fakeBackend({ local: true });
  const runner = runnerOn(
    {
      platform: "win32",
      hasProc: () => false,
      cwd: () => "C:\\work",
      environment: () => ({ ...ENV }),
      variable: (name) => ENV[name],
      realPath: (file) => path.win32.resolve(file),
      readText: (file) => files[file.toLowerCase()] ?? null,
      inspect(file) {
        const isFile = file.toLowerCase() in files;
        return isFile || file === "C:\\work" ? { isFile, isDirectory: !isFile, isExecutable: isFile } : null;
      },
      kill: () => assert.fail("Windows has no signals"),
      startHelper: () => assert.fail("Windows has no guardian"),
      ...overrides,
    },
    backend,
    { check: false },
  );
  return { runner, backend };
}

/** What the backend was asked to start, or the fault's code. */
export async function launchOf(command, options, files) {
  const { runner, backend } = windows({}, files);
  const running = runner.run(command, options);
  const [child] = backend.children;
  child?.exit(0);
  return (await running).fault?.code ?? child.request;
}
