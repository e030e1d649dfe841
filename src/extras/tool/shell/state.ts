import fs from "node:fs";
import path from "node:path";
import { MARKER } from "../../../core/plan/environment.ts";
import type { Settings } from "../../../core/plan/settings.ts";
import { TERMINAL_VARIABLES } from "../../../core/plan/terminal.ts";
import type { SavedState } from "./saved-state.ts";

/** What a command starts with. */
export interface Snapshot {
  readonly cwd: string;
  readonly variables: ReadonlyMap<string, string>;
}

/** The shell or the supervisor sets these anew for each command. */
const TRANSIENT = ["_", "SHLVL", "PWD", "SHELLOPTS", "BASHOPTS", MARKER];
/** A shell may not list a variable with any other name. */
const SHELL_NAME = /^[a-z_]\w*$/i;

/** The directory and the exported variables that hold from one command to the next. */
export class ShellState {
  readonly #settings: Settings;
  readonly #home: string;
  readonly #variables: Map<string, string> = new Map();
  #cwd: string;

  constructor(settings: Settings) {
    const { cwd = ".", inheritEnv, env = [] } = this.#settings = settings;
    this.#cwd = this.#home = path.resolve(cwd);
    const inherited = inheritEnv === true ? Object.keys(process.env) : inheritEnv || [];
    for (const name of inherited) assign(this.#variables, name, process.env[name]);
    for (const [name, value] of env) assign(this.#variables, name, value);
    for (const name of TRANSIENT) this.#variables.delete(name);
  }

  get cwd(): string {
    return this.#cwd;
  }

  snapshot(hasTerminal: boolean): Snapshot {
    const variables = new Map(this.#variables).set("PWD", this.#cwd);
    for (const [name, value] of hasTerminal ? TERMINAL_VARIABLES : []) {
      if (!this.#settings.env?.has(name)) assign(variables, name, value);
    }
    return { cwd: this.#cwd, variables };
  }

  /** Takes over only what a command changed, so that commands which overlap do not undo each other. */
  update(before: Snapshot, after: SavedState): void {
    if (after.cwd !== before.cwd) this.#cwd = after.cwd;
    for (const name of changedVariables(before, after)) assign(this.#variables, name, after.variables.get(name));
    // That option adds to PATH at each start.
    const searchPath = this.#settings.preferLocal && this.#variables.get("PATH");
    if (searchPath) this.#variables.set("PATH", [...new Set(searchPath.split(":"))].join(":"));
  }

  /** Goes back to where it began, or to the nearest folder above that, unless it has left `from` already. */
  leave(from: string): void {
    if (this.#cwd !== from) return;
    for (this.#cwd = this.#home; !fs.existsSync(this.#cwd);) this.#cwd = path.dirname(this.#cwd);
  }
}

export function changedVariables(before: Snapshot, after: SavedState): string[] {
  return [...new Set([...before.variables.keys(), ...after.variables.keys()])].filter((name) =>
    after.variables.get(name) !== before.variables.get(name) && !TRANSIENT.includes(name) &&
    (after.variables.has(name) || SHELL_NAME.test(name))
  );
}

function assign(variables: Map<string, string>, name: string, value: string | null | undefined): void {
  if (typeof value === "string") variables.set(name, value);
  else variables.delete(name);
}
