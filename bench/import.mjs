// Times an import and the first command together, in a host that has loaded no library yet.
import { CONTENDERS } from "./contenders.mjs";

const [who] = process.argv.slice(2);
const startedAt = performance.now();
const { text } = await CONTENDERS[who](who === "runleash" ? "../dist/index.js" : undefined);
const importMs = performance.now() - startedAt;
if (!(await text(["/usr/bin/uname"])).startsWith("Linux")) throw new Error("The output is wrong");
console.log(JSON.stringify({ ms: performance.now() - startedAt, importMs }));
