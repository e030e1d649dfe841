import type { FaultCode, Interruption } from "../fault.ts";
import { ignore, isThenable } from "../promises.ts";
import type { System } from "../system.ts";
import { isBareName, lookUp, pathsOf, trimWindowsName } from "./lookup.ts";
import type { Plan } from "./plan.ts";
import type { CleanPolicy, CleanRules } from "./settings.ts";

/** The messages are fixed text: a refusal repeats no argument, and nothing that the policy said. */
const REFUSALS = {
  "executable-rejected": "The policy does not allow this executable",
  "cwd-rejected": "The policy does not allow this working directory",
  "shell-rejected": "The policy does not allow a shell; name the shell in its allow list",
  "policy-rejected": "The policy refused this command",
} as const satisfies Partial<Record<FaultCode, string>>;

type Refusal = keyof typeof REFUSALS;

/** What is about to be launched. */
export interface Candidate {
  readonly plan: Plan;
  /** The path that was found, or `null` when there is none on this machine to look at. */
  readonly executable: string | null;
  /** Whether paths mean this machine's files. */
  readonly local: boolean;
}

/** Every policy must admit the candidate. The first is the outermost, which later ones cannot loosen. */
export function judge(policies: readonly CleanPolicy[], candidate: Candidate, system: System): Interruption | null {
  for (const [index, policy] of policies.entries()) {
    const namesShell = typeof policy === "object" && policy.allow;
    const code = candidate.plan.usesShell && index === 0 && !namesShell
      ? "shell-rejected"
      : typeof policy === "function"
      ? askFunction(policy, candidate)
      : applyRules(policy, candidate, system);
    if (code) return { status: "blocked", code, message: REFUSALS[code] };
  }
  return null;
}

function askFunction(policy: Exclude<CleanPolicy, CleanRules>, { plan, executable, local }: Candidate): Refusal | null {
  if (local && executable === null) return null;
  try {
    const command = [...plan.command];
    const { cwd, env, identity } = plan;
    const answer = policy({ command, executable: executable ?? command[0] ?? "", cwd, env: { ...env }, ...identity });
    if (isThenable(answer)) answer.then(ignore, ignore);
    return answer === true ? null : "policy-rejected";
  } catch {
    return "policy-rejected";
  }
}

function applyRules(rules: CleanRules, candidate: Candidate, system: System): Refusal | null {
  const { plan, executable, local } = candidate;
  const { allow, block, executableRoots, cwdRoots } = rules;
  if (block?.some((entry) => blocks(entry, candidate, system))) return "executable-rejected";
  if (allow && !allow.some((entry) => admits(entry, candidate, system))) {
    return plan.usesShell ? "shell-rejected" : "executable-rejected";
  }
  // A program such as busybox would act as whatever `argv0` names.
  if (allow && plan.identity.argv0 !== undefined && !allow.includes(plan.identity.argv0)) return "executable-rejected";
  const isUnder = (roots: readonly string[], file: string | null): boolean =>
    local && file !== null && roots.some((root) => contains(root, file, system));
  // What is missing is refused like what is outside, so that refusals do not tell which files exist.
  if (executableRoots && !isUnder(executableRoots, executable)) return "executable-rejected";
  return cwdRoots && !isUnder(cwdRoots, plan.cwd) ? "cwd-rejected" : null;
}

function admits(entry: string, { plan, executable }: Candidate, system: System): boolean {
  if (executable === null) return entry === plan.command[0];
  // With the host's folder gone, only absolute names can still stand for anything.
  const allowed = lookUp(entry, system.environment() ?? {}, system.realPath(".") ?? "/dev/null", system);
  return allowed !== null && sameName(inRealFolder(allowed.path, system), inRealFolder(executable, system), system);
}

/** The last link is not followed: programs such as busybox act by the name that they were called by. */
export function inRealFolder(file: string, system: System): string {
  const paths = pathsOf(system);
  const folder = system.realPath(paths.dirname(file));
  return folder === null ? file : paths.join(folder, paths.basename(file));
}

function blocks(entry: string, { plan, executable }: Candidate, system: System): boolean {
  const real = executable === null ? null : system.realPath(executable);
  if (!isBareName(entry, system)) {
    return entry === plan.command[0] || (real !== null && system.realPath(entry) === real);
  }
  return [plan.command[0], plan.identity.argv0, executable, real].some((file) =>
    file && programName(file, system) === programName(entry, system)
  );
}

/** On the platforms whose file names usually have no case, neither does a blocked name. */
function programName(file: string, system: System): string {
  const name = pathsOf(system).basename(file);
  if (system.platform === "win32") return trimWindowsName(name).toLowerCase().replace(/\.(exe|com|bat|cmd)$/, "");
  return system.platform === "darwin" ? name.toLowerCase() : name;
}

function sameName(one: string, other: string, system: System): boolean {
  return system.platform === "win32" ? one.toLowerCase() === other.toLowerCase() : one === other;
}

function contains(root: string, file: string, system: System): boolean {
  const paths = pathsOf(system);
  const [realRoot, realFile] = [system.realPath(root), system.realPath(file)];
  if (realRoot === null || realFile === null) return false;
  const relative = paths.relative(realRoot, realFile);
  return relative.split(paths.sep)[0] !== ".." && !paths.isAbsolute(relative);
}
