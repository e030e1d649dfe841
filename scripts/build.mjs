// Builds the npm package into dist/. Pass --no-types to skip the slow part.
import { build as bundle } from "esbuild";
import { build } from "tsup";

/** The worker goes into the build as a string, so that no bundler can lose it or mistake the user's entry for it. */
const inlineWorker = {
  name: "inline-worker",
  setup(builder) {
    builder.onLoad({ filter: /worker[\\/]code\.ts$/ }, async () => {
      const { outputFiles: [worker] } = await bundle({
        entryPoints: ["src/runtimes/worker/main.ts"],
        bundle: true,
        minify: true,
        write: false,
        platform: "node",
        format: "cjs",
        target: "node20",
        define: { "import.meta.url": '""' },
      });
      const expression =
        `((module, require) => { ${worker.text}; return module.exports; })({}, process.getBuiltinModule)`;
      return {
        contents: `export const workerModule = () => (${JSON.stringify({ expression, needsLoaders: false })});`,
      };
    });
  },
};

/** The tool uses the library's own build, so that a host which imports both has one guardian and one worker. */
const sharedLibrary = {
  name: "shared-library",
  setup(builder) {
    builder.onResolve({ filter: /\/mod\.ts$/ }, () => ({ path: "runleash", external: true }));
    builder.onResolve(
      { filter: /^\.\/screen\.ts$/ },
      ({ kind }) => kind === "dynamic-import" ? { path: "runleash/screen", external: true } : undefined,
    );
  },
};

/** No command waits for another's code to be read. */
const subcommandsApart = {
  name: "subcommands-apart",
  setup: (builder) =>
    builder.onResolve(
      { filter: /-command\.ts$/ },
      ({ kind, path }) =>
        kind === "dynamic-import"
          ? { path: path.replace(/(\w+)-command\.ts$/, "cli-$1.cjs"), external: true }
          : undefined,
    ),
};

const common = { config: false, target: "node20", removeNodeProtocol: false, splitting: false, silent: true };
const format = ["esm", "cjs"];

await build({ ...common, entry: { index: "mod.ts" }, format, clean: true, esbuildPlugins: [inlineWorker] });
await build({ ...common, entry: { tool: "tool.ts", screen: "screen.ts" }, format, esbuildPlugins: [sharedLibrary] });
// The command line is read afresh at each start and makes no blocking call, so it is made small and gets no worker.
await build({
  ...common,
  entry: {
    "cli": "src/cli/main.ts",
    "cli-run": "src/cli/run-command.ts",
    "cli-server": "src/cli/server-command.ts",
    "cli-group": "src/cli/group-command.ts",
  },
  format: ["cjs"],
  minify: true,
  esbuildPlugins: [subcommandsApart],
  // `require` spares Node the start of its ES module loader.
  esbuildOptions: (options) => void (options.supported = { "dynamic-import": false }),
});
if (!process.argv.includes("--no-types")) {
  await build({
    ...common,
    entry: { index: "mod.ts", tool: "tool.ts", screen: "screen.ts" },
    format,
    dts: { only: true, banner: '/// <reference lib="esnext.disposable" />' },
  });
}
