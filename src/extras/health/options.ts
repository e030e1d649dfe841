import {
  callable,
  checkAbortSignal,
  checkFields,
  checkName,
  integer,
  listOf,
  oneOf,
  wrong,
} from "../../core/plan/checks.ts";
import { type Duration, parseTimeout } from "../../core/plan/units.ts";
import type { ProbeRules } from "./prober.ts";
import type { Given, Protocol } from "./targets.ts";

/** What `waitUntilHealthy` waits for. Whatever is not given is found. */
export interface HealthOptions {
  /** The protocol, host, port and path in one. The other options win over its parts. */
  readonly url?: string | URL | undefined;
  /** By default, loopback on IPv4 and IPv6. */
  readonly host?: string | undefined;
  /** By default it is found in the output or, on Linux, among the tree's sockets. */
  readonly port?: number | undefined;
  /** The path to GET. By default, `/`. */
  readonly path?: string | undefined;
  /** By default, that of a printed URL, or else HTTP or HTTPS, whichever answers. */
  readonly protocol?: Protocol | undefined;
  /** The HTTP statuses that count as healthy. By default, any below 500. */
  readonly accept?: readonly number[] | ((status: number) => boolean | Promise<boolean>) | undefined;
  /** When it passes, the tree is stopped. By default, 60 s. */
  readonly timeout?: Duration | undefined;
  /** Ends the wait with the signal's reason, and stops nothing. */
  readonly signal?: AbortSignal | undefined;
  /** Called with what is holding the wait up, each time that changes. */
  readonly onProgress?: ((state: string) => unknown) | undefined;
}

const checkProtocol = oneOf("http", "https", "tcp");
const CHECKS = {
  url: checkUrl,
  host: (value: unknown, name: string): string => {
    const host = checkName(value, name).trim().replace(/^\[(.*)\]$/, "$1");
    return /^([\w.-]+|[\da-f:.]*:[\da-f.]*:[\da-f:.]*)$/i.test(host)
      ? host
      : wrong(name, "a host name or an IP address", value);
  },
  port: integer(1, 65535),
  path: (value: unknown, name: string): string => {
    const { pathname, search } = new URL(`http://host/${checkName(value, name).replace(/^\//, "")}`);
    return pathname + search;
  },
  protocol: checkProtocol,
  accept: (value: unknown, name: string): ProbeRules["accept"] => {
    if (typeof value === "function") return callable(value, name);
    if (!Array.isArray(value)) wrong(name, "a list of statuses, such as [200], or a function", value);
    const statuses = listOf(integer(100, 599))(value, name);
    return (status) => statuses.includes(status);
  },
  timeout: parseTimeout,
  signal: checkAbortSignal,
  onProgress: callable<(state: string) => unknown>,
};

function checkUrl(value: unknown, name: string): Given & { readonly path: string } {
  const text = value instanceof URL ? value.href : checkName(value, name).trim();
  const full = text.includes("://") ? text : `http://${text}`;
  const url = URL.canParse(full) ? new URL(full) : wrong(name, 'a URL, such as "http://localhost:3000/health"', value);
  const protocol = checkProtocol(url.protocol.slice(0, -1), `The protocol of ${name}`);
  const port = Number(url.port) || { http: 80, https: 443, tcp: undefined }[protocol];
  return { protocol, host: url.hostname.replace(/^\[|\]$/g, ""), port, path: (url.pathname || "/") + url.search };
}

/** Throws if an option is wrong, so that a caller can find out before it starts a server. */
export function readHealthOptions(
  options: unknown = {},
): Given & ProbeRules & Pick<HealthOptions, "signal" | "onProgress"> & { timeout: number } {
  const { url, ...own } = checkFields(CHECKS, options);
  const defaults = { host: undefined, port: undefined, protocol: undefined, path: "/", timeout: 60_000 };
  return { ...defaults, accept: (status) => status < 500, ...url, ...own };
}
