// deno run --allow-all examples/deno-script.ts
import { cmd, lines, pipeline, text } from "../mod.ts"; // in your project: "runleash"

const folder = Deno.args[0] ?? "src";
let files = 0;
for await (const _ of lines(cmd`find ${folder} -name '*.ts'`, { timeout: "30s" })) files++;

const largest = await pipeline([cmd`du -a ${folder}`, "sort -rn", "head -n 3"]);
console.log(`${await text("uname")}: ${files} TypeScript files in ${folder}\n${largest.stdout}`);
