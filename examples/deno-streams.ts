// deno run --allow-all examples/deno-streams.ts
import { fromFileUrl, join } from "@std/path";
import { TextLineStream } from "@std/streams";
import { start } from "../mod.ts"; // in your project: "runleash"

const licence = await Deno.open(join(fromFileUrl(import.meta.url), "..", "..", "LICENSE"));

await using grep = await start("grep -n -i warrant", { timeout: "10s" });
const feeding = licence.readable.pipeTo(grep.stdin);
for await (const line of grep.stdout.pipeThrough(new TextDecoderStream()).pipeThrough(new TextLineStream())) {
  console.log(line);
}
await Promise.all([feeding, grep.wait()]);
