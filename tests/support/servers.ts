import assert from "node:assert/strict";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { folder, ROOT } from "./files.ts";
import { on } from "./hosts.ts";
import { hasProc } from "./test.ts";

/** Without /proc, a port can only be found in the output. */
const ANNOUNCE = '.then((port) => console.error("port " + port) ?? port)';

export function listen(server, host = "127.0.0.1", port = 0) {
  return new Promise((resolve, reject) =>
    server.once("error", reject).listen(port, host, () => resolve(server.address().port))
  );
}

export async function assertFree(port, host = "127.0.0.1") {
  const server = net.createServer();
  assert.equal(await listen(server, host, port), port);
  await new Promise((resolve) => server.close(resolve));
}

/**
 * A port that nobody else takes. It lies below those that the system hands out, and the test files that run beside
 * this one keep off it because we hold the port before it.
 */
export async function freePort() {
  for (;;) {
    const port = 20_001 + 2 * Math.floor(Math.random() * 5000);
    try {
      await listen(net.createServer().unref(), "127.0.0.1", port - 1);
      await assertFree(port);
      return port;
    } catch (error) {
      if (error.code !== "EADDRINUSE") throw error;
    }
  }
}

/** The argv of a server that ends by itself within a minute. `serve` listens, and gives the port. */
export function serverProgram(body, runtime = "node") {
  const source =
    `import fs from "node:fs"; import http from "node:http"; import https from "node:https"; import net from "node:net";
    setTimeout(() => process.exit(9), 50_000);
    const serve = (server, host = "127.0.0.1", port = 0) => new Promise((resolve) => server.listen(port, host, () => resolve(server.address().port)))${
      hasProc ? "" : ANNOUNCE
    };
    const answering = (status = () => 200) => http.createServer((request, response) => response.writeHead(status(request)).end("ours"));
    ${body}`;
  return on(runtime, path.join(folder({ "server.mjs": source }), "server.mjs"));
}

/** A Vite app whose `npm run dev` names no port to its caller. It asks for `port`, and takes the next if that is in use. */
export function viteApp(port, plugin = "") {
  const app = folder({
    "package.json": JSON.stringify({ type: "module", scripts: { dev: "vite" } }),
    "vite.config.js": `export default { cacheDir: ".vite", plugins: [${plugin}], server: { port: ${port} } };`,
    "index.html": "<h1>vite app</h1>",
  });
  fs.mkdirSync(`${app}/node_modules/.bin`, { recursive: true });
  fs.symlinkSync(`${ROOT}/node_modules/vite/bin/vite.js`, `${app}/node_modules/.bin/vite`);
  return app;
}
