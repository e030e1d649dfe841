import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export const sh = (script, ...args) => ["sh", "-c", script, "sh", ...args];

/** Polls for something that has no event. The limit only turns a hang into a failure. */
export async function until(condition, what = String(condition)) {
  for (let giveUpAt = Date.now() + 25_000, pauseMs = 5;; await sleep(Math.min(pauseMs++, 25))) {
    const value = await condition();
    if (value) return value;
    assert.ok(Date.now() < giveUpAt, `never happened: ${what}`);
  }
}

function readProc(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, "latin1");
  } catch {
    return "";
  }
}

export function statOf(pid) {
  const [state, parent, group, session] = readProc(pid, "stat").replace(/^.*\) /s, "").split(" ");
  return { state, parent: Number(parent), group: Number(group), session: Number(session) };
}

/** A process whose main thread has ended shows as a zombie, but has other threads. */
export const isAlive = (pid) =>
  !["", "Z", "X"].includes(statOf(pid).state) || /^Threads:\s*(?![01]$)\d+$/m.test(readProc(pid, "status"));
export const commandOf = (pid) => readProc(pid, "cmdline").replaceAll("\0", " ").trim();
export const allPids = () => fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name)).map(Number);
export const childrenOf = (parent, text = "") =>
  allPids().filter((pid) => statOf(pid).parent === parent && isAlive(pid) && commandOf(pid).includes(text));

let naps = 0;

/** A `sleep` that no other test runs, so that it can be looked for. It ends by itself within a minute. */
export function nap() {
  const seconds = `40.${process.pid}0${Math.floor(Math.random() * 1e6)}0${naps++}1`;
  const matching = (test) => allPids().filter((pid) => test(commandOf(pid)) && isAlive(pid));
  const sleepers = () => matching((command) => command.replace(/^\S*\//, "") === `sleep ${seconds}`);
  /** The sleepers, and the shells that name them. */
  const all = () => matching((command) => command.includes(seconds));
  return {
    toString: () => `sleep ${seconds}`,
    argv: ["sleep", seconds],
    sleepers,
    started: (count = 1) => until(() => sleepers().length >= count, `${count} of sleep ${seconds}`),
    assertGone: () => assert.deepEqual(all().map(commandOf), []),
    gone: () => until(() => all().length === 0, `the end of sleep ${seconds}`),
    /** For a test that has left its own sleepers running on purpose. */
    dismiss: () => sleepers().forEach((pid) => process.kill(pid, "SIGKILL")),
  };
}

export async function failure(work) {
  try {
    await (typeof work === "function" ? work() : work);
  } catch (error) {
    return error;
  }
  assert.fail("expected an error");
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** Asserts the listed fields, and lets the others be. */
export function assertHas(actual, expected, ...message) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, actual[key]])), expected, ...message);
}

export const never = () => new Promise(() => {});
