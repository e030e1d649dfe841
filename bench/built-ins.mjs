// An empty script, but for the built-in modules that any run needs on this runtime.
import "node:buffer";

process.getBuiltinModule("node:fs");
if (!process.versions.deno && !process.versions.bun) process.getBuiltinModule("node:child_process");
