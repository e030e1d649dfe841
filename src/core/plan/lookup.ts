import path from "node:path";
import type { Environment } from "../backend.ts";
import type { System } from "../system.ts";
import { spellingIn, variableIn } from "./environment.ts";

export function pathsOf(system: System): path.PlatformPath {
  return system.platform === "win32" ? path.win32 : path.posix;
}

export function isBareName(name: string, system: System): boolean {
  return system.platform === "win32" ? !/[\\/:]/.test(name) : !name.includes("/");
}

/** The first executable that `name` stands for, or failing that the first thing that is there but cannot run. */
export function lookUp(
  name: string,
  env: Environment,
  cwd: string,
  system: System,
): { readonly path: string; readonly isExecutable: boolean } | null {
  const windows = system.platform === "win32";
  const paths = pathsOf(system);
  const bare = isBareName(name, system);
  const folders = bare ? searchFolders(variableIn(env, "PATH", windows), windows) : [""];
  const files = windows ? windowsFileNames(name, variableIn(env, "PATHEXT", true)) : [name];
  let unusable: string | undefined;
  for (const folder of folders) {
    for (const file of files) {
      // Joining by hand leaves `link/..` to the system, and is the cheap way through a long PATH.
      const candidate = windows ? paths.resolve(cwd, folder, file) : under(cwd, folder ? `${folder}/${file}` : file);
      const facts = system.inspect(candidate);
      if (facts?.isFile && facts.isExecutable) return { path: tidy(candidate, paths), isExecutable: true };
      if (facts && (facts.isFile || !bare)) unusable ??= candidate;
    }
  }
  return unusable === undefined ? null : { path: tidy(unusable, paths), isExecutable: false };
}

function under(cwd: string, file: string): string {
  return file.startsWith("/") ? file : `${cwd}/${file}`;
}

function tidy(file: string, paths: path.PlatformPath): string {
  return file.includes("/../") ? file : paths.normalize(file);
}

/** An empty entry is skipped: the current folder is searched only where `PATH` names it. */
function searchFolders(searchPath: string = "", windows: boolean): string[] {
  const entries = windows ? searchPath.match(/(?:"[^"]*"|[^;"])+/g) ?? [] : searchPath.split(":");
  return (windows ? entries.map((entry) => entry.replaceAll('"', "")) : entries).filter(Boolean);
}

/** Windows drops trailing dots and spaces from a file name, so they must not hide its extension. */
export function trimWindowsName(name: string): string {
  let end = name.length;
  while (end > 0 && ". ".includes(name.charAt(end - 1))) end--;
  return name.slice(0, end);
}

function windowsFileNames(given: string, pathExt: string | undefined): string[] {
  const name = trimWindowsName(given);
  const extensions = (pathExt || ".COM;.EXE;.BAT;.CMD").toLowerCase().split(";").map((entry) => entry.trim());
  const extended = extensions.filter(Boolean).map((extension) => name + extension);
  // A file with no extension is never a program: npm puts a shell script of that name beside each shim.
  return path.win32.extname(name) ? [name, ...extended] : extended;
}

/** Puts every `node_modules/.bin` from `cwd` upwards at the front of `PATH`, where the child's children find it too. */
export function preferLocalPrograms(
  env: Record<string, string>,
  searchPath: string | undefined,
  cwd: string,
  system: System,
): void {
  const paths = pathsOf(system);
  const folders: string[] = [];
  for (let folder = cwd, last = ""; folder !== last; last = folder, folder = paths.dirname(folder)) {
    // Such a folder would split into entries that nobody asked for.
    if (!folder.includes(paths.delimiter)) folders.push(paths.join(folder, "node_modules", ".bin"));
  }
  if (searchPath) folders.push(searchPath);
  env[system.platform === "win32" ? spellingIn(env, "PATH") : "PATH"] = folders.join(paths.delimiter);
}
