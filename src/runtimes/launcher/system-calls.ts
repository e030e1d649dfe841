/** Linux's numbers for the system calls that perl has no word for, or only in a module that is slow to load. */
const GENERIC = {
  prctl: 167,
  setsid: 157,
  memfdCreate: 279,
  getrusage: 165,
  clockGettime: 113,
  setgroups: 159,
  setgid: 144,
  setuid: 146,
};
const BY_PROCESSOR: Readonly<Record<string, SystemCalls>> = {
  x64: {
    prctl: 157,
    setsid: 112,
    memfdCreate: 319,
    getrusage: 98,
    clockGettime: 228,
    setgroups: 116,
    setgid: 106,
    setuid: 105,
  },
  arm64: GENERIC,
  riscv64: GENERIC,
  loong64: GENERIC,
};

export type SystemCalls = typeof GENERIC;

/** Absent for a processor whose numbers are not known. */
export const SYSTEM_CALLS: SystemCalls | undefined = BY_PROCESSOR[process.arch];
