// Tests a full-screen program by what is on its screen: node examples/full-screen-test.mjs
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { start } from "runleash";
import { screenOf } from "runleash/screen";

const cwd = fs.mkdtempSync(path.join(os.tmpdir(), "notes-"));
fs.writeFileSync(path.join(cwd, "notes"), "buy milk\n");

// The deadline ends every wait below, with the screen in its error.
const vi = await start("vi -u NONE -N -n -i NONE notes", { cwd, terminal: { columns: 60, rows: 5 }, timeout: "30s" });
try {
  const screen = screenOf(vi);
  await screen.waitFor("buy milk");
  assert.equal(screen.isFullScreen, true);

  await vi.write("ocall home");
  await screen.waitFor("call home");
  assert.deepEqual(screen.cursor, { column: 9, row: 1 });

  await vi.resize({ columns: 60, rows: 7 });
  await screen.waitFor(/^buy milk\ncall home(\n~){4}/);
  console.log(await screen.text());

  await vi.write("\x1b:wq\r");
  await vi.wait();
  assert.equal(fs.readFileSync(path.join(cwd, "notes"), "utf8"), "buy milk\ncall home\n");
  console.log("saved");
} finally {
  await vi.stop();
  fs.rmSync(cwd, { recursive: true });
}
