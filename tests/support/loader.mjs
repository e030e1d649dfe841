import { createHash } from "node:crypto";
import fs from "node:fs";

/** Each test file is a process of its own, so what one has compiled is kept for the next. */
const CACHE = new URL("../../.cache/loader/", import.meta.url);
fs.mkdirSync(CACHE, { recursive: true });

export async function load(url, context, next) {
  if (!url.endsWith(".ts")) return next(url, context);
  const text = fs.readFileSync(new URL(url), "utf8");
  const cached = new URL(createHash("sha256").update(url + text).digest("hex"), CACHE);
  if (!fs.existsSync(cached)) {
    const { code } = await (await import("esbuild")).transform(text, { loader: "ts", target: "node20" });
    const draft = new URL(`${cached}.${process.pid}`);
    fs.writeFileSync(draft, code);
    fs.renameSync(draft, cached);
  }
  return { format: "module", source: fs.readFileSync(cached, "utf8"), shortCircuit: true };
}
