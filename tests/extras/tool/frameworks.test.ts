import assert from "node:assert/strict";
import Anthropic from "@anthropic-ai/sdk";
import { transformJSONSchema } from "@anthropic-ai/sdk/lib/transform-json-schema";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer as McpServer1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { McpServer } from "@modelcontextprotocol/server";
import { Agent, Runner, Usage } from "@openai/agents-core";
import { MockLanguageModelV3 } from "ai/test";
import OpenAI from "openai";
import { toStrictJsonSchema } from "openai/lib/transform";
import { run } from "../../../mod.ts";
import { subprocessTool } from "../../../tool.ts";
import * as glue from "../../fixtures/frameworks.ts";
import { read, ROOT, TYPESCRIPT } from "../../support/files.ts";
import { RUNTIME } from "../../support/hosts.ts";
import { assertHas, failure, nap } from "../../support/processes.ts";
import { newShell } from "../../support/shells.ts";
import { test } from "../../support/test.ts";

const command = subprocessTool({ allowEnv: true });
const SAYS_HI = /hi\\n/;

/** Each kind of tool, and a call as a model in strict mode makes it. */
const callsOf = (shell) => [
  [command, { command: "printenv A", cwd: null, env: ["A=hi"], timeout_seconds: "5" }],
  [shell.tools.run_shell, { command: "echo hi", terminal: null, wait_seconds: "5" }],
];

/** Stands in for a provider's API. It gives the replies in turn, and keeps the requests. */
function mockApi(...replies) {
  const requests = [];
  const fetch = (_, { body }) => Promise.resolve(Response.json(replies[requests.push(JSON.parse(body)) - 1]));
  return { requests, options: { apiKey: "none", baseURL: "http://127.0.0.1", fetch } };
}

test("the strict schemas are what OpenAI's and Anthropic's own conversions make of them", async () => {
  await using shell = newShell();
  const listed = subprocessTool({ allowShell: true, allowEnv: ["A", "B"] });
  for (const { inputSchema, strictSchema } of [command, listed, subprocessTool(), ...Object.values(shell.tools)]) {
    const json = JSON.parse(JSON.stringify(strictSchema));
    assert.deepEqual([toStrictJsonSchema(strictSchema), transformJSONSchema(strictSchema)], [json, json]);
    assert.deepEqual(Object.keys(inputSchema), ["type", "properties", "required", "additionalProperties"]);
    if (inputSchema !== command.inputSchema) assert.deepEqual(toStrictJsonSchema(inputSchema).required, json.required);
  }
});

test("the AI SDK takes the tools as they are", async () => {
  await using shell = newShell();
  const reply = (unified, content) => ({
    content,
    finishReason: { unified },
    usage: { inputTokens: {}, outputTokens: {} },
    warnings: [],
  });
  const calls = callsOf(shell).map(([{ name }, input]) => (
    { type: "tool-call", toolCallId: name, toolName: name, input: JSON.stringify(input) }
  ));
  const replies = [reply("tool-calls", calls), reply("stop", [{ type: "text", text: "done" }])];
  const model = new MockLanguageModelV3({ doGenerate: () => Promise.resolve(replies.shift()) });
  const { text, steps } = await glue.withAiSdk(model, shell, command);
  assert.deepEqual([text, ...steps[0].toolResults.map(({ output }) => output.stdout ?? output.output)], [
    "done",
    "hi\n",
    "hi\n",
  ]);
  assert.deepEqual(
    model.doGenerateCalls[0].tools.map(({ inputSchema }) => inputSchema),
    [...Object.values(shell.tools), command].map(({ inputSchema }) => inputSchema),
  );
});

for (const [version, Server, register] of [[1, McpServer1, glue.withMcp1], [2, McpServer, glue.withMcp]]) {
  test(`version ${version} of the MCP SDK serves the tools, with refusals and cancellation`, async () => {
    await using shell = newShell();
    const [server, client] = [Server, Client].map((Kind) => new Kind({ name: "test", version: "1.0.0" }));
    for (const [tool] of callsOf(shell)) register(server, tool);
    const [near, far] = InMemoryTransport.createLinkedPair();
    await Promise.all([server.connect(far), client.connect(near)]);
    const { tools } = await client.listTools();
    for (const [index, [{ name, description, inputSchema }, input]] of callsOf(shell).entries()) {
      assertHas(tools[index], { name, description });
      assertHas(tools[index].inputSchema, inputSchema);
      const call = (given, options) => client.callTool({ name, arguments: given }, undefined, options);
      const { content, structuredContent, isError } = await call(input);
      assert.match(content[0].text, SAYS_HI);
      assert.deepEqual([structuredContent, isError], [JSON.parse(content[0].text), false]);
      assertHas(await call({ commandd: "x" }), { isError: true });

      const [sleeper, controller] = [nap(), new AbortController()];
      const cancelled = failure(call({ command: `${sleeper}` }, { signal: controller.signal }));
      await sleeper.started();
      controller.abort();
      await Promise.all([cancelled, sleeper.gone()]);
    }
    await client.close();
  });
}

test("OpenAI's SDK runs the tools in strict mode", async () => {
  await using shell = newShell();
  for (const [tool, input] of callsOf(shell)) {
    const reply = (finish_reason, message) => ({
      choices: [{ finish_reason, message: { role: "assistant", ...message } }],
    });
    const call = { id: "1", type: "function", function: { name: tool.name, arguments: JSON.stringify(input) } };
    const api = mockApi(reply("tool_calls", { tool_calls: [call] }), reply("stop", { content: "done" }));
    assert.equal(await glue.withOpenAi(new OpenAI(api.options), tool), "done");
    assertHas(api.requests[0].tools[0].function, { strict: true, parameters: tool.strictSchema });
    assert.match(api.requests[1].messages.at(-1).content, SAYS_HI);
  }
});

test("OpenAI's Agents SDK runs the tools", async () => {
  await using shell = newShell();
  for (const [tool, input] of callsOf(shell)) {
    const replies = [
      { type: "function_call", callId: "1", name: tool.name, arguments: JSON.stringify(input) },
      { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: "done" }] },
    ];
    const requests = [];
    const getResponse = (request) =>
      Promise.resolve({ usage: new Usage(), output: [replies[requests.push(request) - 1]] });
    const agent = new Agent({ name: "test", model: { getResponse }, tools: [glue.forOpenAiAgents(tool)] });
    assert.equal((await new Runner({ tracingDisabled: true }).run(agent, "Go")).finalOutput, "done");
    assertHas(requests[0].tools[0], { strict: true, name: tool.name });
    assert.match(requests[1].input.at(-1).output.text, SAYS_HI);
  }
});

test("Anthropic's SDK runs the tools in strict mode", async () => {
  await using shell = newShell();
  for (const [tool, input] of callsOf(shell)) {
    const reply = (stop_reason, block) => ({ role: "assistant", stop_reason, content: [block], usage: {} });
    const call = { type: "tool_use", id: "1", name: tool.name, input };
    const api = mockApi(reply("tool_use", call), reply("end_turn", { type: "text", text: "done" }));
    assert.equal((await glue.withAnthropic(new Anthropic(api.options), tool)).content[0].text, "done");
    const { name, description, strictSchema } = tool;
    assert.deepEqual(api.requests[0].tools, [{
      type: "custom",
      name,
      description,
      input_schema: strictSchema,
      strict: true,
    }]);
    assert.match(api.requests[1].messages.at(-1).content[0].content, SAYS_HI);
  }
});

test("the manual's lines are those that were run, and they type-check", { skip: RUNTIME !== "node" }, async () => {
  const squeezed = (text) => text.replace(/\s|,(?=\s*})/g, "");
  const lines = [...read(`${ROOT}/docs/frameworks.md`).matchAll(/^```js\n(.*?)^```/gms)]
    .flatMap(([, code]) => code.split("\n")).filter((line) => /\btool\b/.test(line) && !line.startsWith("import"));
  const fixture = squeezed(read(`${ROOT}/tests/fixtures/frameworks.ts`));
  assert.deepEqual([lines.length, lines.filter((line) => !fixture.includes(squeezed(line)))], [6, []]);
  const flags =
    "--ignoreConfig --noEmit --strict --skipLibCheck --allowImportingTsExtensions --module nodenext --types node";
  await run([TYPESCRIPT[1], ...flags.split(" "), "tests/fixtures/frameworks.ts"], { cwd: ROOT });
});
