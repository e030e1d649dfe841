import type { RuntimePermission } from "../runtime.ts";
import { hasOwnProc, orNull } from "../system/builtins.ts";
import { rawVariables } from "../system/raw-variables.ts";
import { deno } from "./api.ts";

/** Deno lets only a host with every permission into /proc. */
const EVERYTHING = ["read", "write", "env", "run", "net", "sys", "ffi"];

const NEEDS: Readonly<Record<RuntimePermission, readonly [flag: string, permissions: readonly string[]]>> = {
  env: ["--allow-env", ["env"]],
  read: ["--allow-read", ["read"]],
  run: ["--allow-run", ["run"]],
  user: ["--allow-sys", ["sys"]],
  proc: ["--allow-all", EVERYTHING],
};

/** A status follows later grants and revocations, so each is asked for once. */
const statuses = new Map<string, ReturnType<ReturnType<typeof deno>["permissions"]["querySync"]>>();

function isGranted(name: string): boolean {
  let status = statuses.get(name);
  if (!status) statuses.set(name, status = deno().permissions.querySync({ name }));
  return status.state === "granted" && !status.partial;
}

/** Asking never prompts. */
export function lacks(permission: RuntimePermission, path?: string): string | null {
  const [flag, permissions] = NEEDS[permission];
  if (permissions.every(isGranted)) return null;
  if (permission !== "read" || path === undefined) return flag;
  // `partial` says only that something below the path is denied.
  return orNull(() => deno().permissions.querySync({ name: "read", path }))?.state === "granted" ? null : flag;
}

export function hasProc(): boolean {
  return !lacks("proc") && hasOwnProc();
}

export function environment(): Record<string, string> | null {
  return isGranted("env") ? deno().env.toObject() : null;
}

export function variable(name: string): string | undefined | null {
  const mayRead = isGranted("env") || deno().permissions.querySync({ name: "env", variable: name }).state === "granted";
  try {
    return mayRead ? deno().env.get(name) : null;
  } catch {
    // The value is not UTF-8.
    return hasProc() ? rawVariables().find((each) => each.name === name)?.value : undefined;
  }
}
