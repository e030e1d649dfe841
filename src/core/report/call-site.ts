/** Holds the caller's stack, which is gone by the time there is an error to throw. */
export interface CallSite {
  readonly stack?: string;
}

/** The stack from the line that called `entry`, which must be running. */
export function callSiteOf(entry: (...args: never[]) => unknown): CallSite {
  const site = {};
  Error.captureStackTrace(site, entry);
  return site;
}

export function withStackOf<Thrown extends Error>(site: CallSite, error: Thrown): Thrown {
  error.stack = `${error.name}: ${error.message}${(site.stack ?? "").replace(/^.*/, "")}`;
  return error;
}
