// Builds the npm package into dist/. Pass --no-types to skip the slow part.
import { build as bundle } from "esbuild";
import { build } from "tsup";

/** The worker goes into the build as a string, so that no bundler can lose it or mistake the user's entry for it. */
const inlineWorker = {
  name: "inline-worker",
  setup(builder) {
    builder.onLoad({ filter: /worker-code\.ts$/ }, async () => {
      const { outputFiles: [worker] } = await bundle({
        entryPoints: ["src/runtimes/worker-main.ts"],
        bundle: true,
        minify: true,
        write: false,
        platform: "node",
        format: "cjs",
        target: "node20",
      });
      const expression =
        `((module, require) => { ${worker.text}; return module.exports; })({}, process.getBuiltinModule)`;
      return {
        contents: `export const workerModule = () => (${JSON.stringify({ expression, needsLoaders: false })});`,
      };
    });
  },
};

const common = {
  config: false,
  target: "node20",
  removeNodeProtocol: false,
  splitting: false,
  silent: true,
  esbuildPlugins: [inlineWorker],
};

await build({
  ...common,
  entry: { index: "mod.ts", tool: "tool.ts" },
  format: ["esm", "cjs"],
  clean: true,
  dts: !process.argv.includes("--no-types"),
});
// The command line is read afresh at each start and makes no blocking call, so it is made small and gets no worker.
await build({ ...common, entry: { cli: "src/cli/main.ts" }, format: ["cjs"], minify: true, esbuildPlugins: [] });
