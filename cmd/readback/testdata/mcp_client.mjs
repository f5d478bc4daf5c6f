// Lists and calls every tool with the official client, over both transports.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { SERVER, ADMIN } = process.env;
const bearer = (token) => ({ Authorization: `Bearer ${token}` });
async function admin(method, path, body) {
  const response = await fetch(SERVER + path, { method, headers: bearer(ADMIN), body: JSON.stringify(body) });
  assert.equal(response.status, 200);
  return response.json();
}
const transports = {
  http: (token) => new StreamableHTTPClientTransport(new URL(`${SERVER}/mcp`), { requestInit: { headers: bearer(token) } }),
  stdio: (token) => new StdioClientTransport({ command: "readback", args: ["mcp"], env: { READBACK_URL: SERVER, READBACK_TOKEN: token, GORACE: "atexit_sleep_ms=0" } }),
};
async function connect(transport, request) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transports[transport]((await admin("POST", "/v1/tokens", request)).token));
  client.raw = (name, args) => client.callTool({ name, arguments: args });
  client.call = async (name, args) => {
    const result = await client.raw(name, args);
    assert.ok(!result.isError, result.content[0].text);
    assert.deepEqual(result.structuredContent, JSON.parse(result.content[0].text));
    return result.structuredContent;
  };
  client.names = async () => (await client.listTools()).tools.map((tool) => tool.name).sort().join(" ");
  return client;
}

const lists = [];
for (const via of Object.keys(transports)) {
  const agent = await connect(via, { name: via, role: "agent", contracts: ["refund"] });
  assert.equal(await agent.names(), "ask_effect explain_run list_contracts open_run report_effect search_runs submit_claim");
  const { tools } = await agent.listTools();
  lists.push(tools);
  assert.deepEqual(tools.find((tool) => tool.name === "open_run").inputSchema.properties.contract.enum, ["refund"]);
  assert.deepEqual(tools.filter((tool) => tool.annotations.readOnlyHint).map((tool) => tool.name), ["explain_run", "list_contracts", "search_runs"]);
  const { contracts } = await agent.call("list_contracts");
  assert.deepEqual(contracts.map((contract) => contract.name), ["refund"]);

  const open = (key, params) => agent.call("open_run", { contract: "refund", key: `${via}-${key}`, params });
  const claim = async (key, order, customer) => {
    const run = await open(key, { order, cents: 1200, currency: "usd", customer });
    assert.equal(run.capability, undefined);
    return agent.call("submit_claim", { run: run.id, status: "done" });
  };
  const [verified, refuted, unknown] = await Promise.all([claim("true", "paid", "hidden-customer"), claim("false", "paid", "c"), claim("locked", "locked", "c")]);
  assert.deepEqual([verified.verdict, refuted.verdict, unknown.verdict], ["VERIFIED", "REFUTED", "UNKNOWN"]);
  assert.equal(verified.unmet, undefined);
  assert.match(refuted.unmet.join(), /does not hold/);
  assert.match(unknown.unmet.join(), /is unresolved/);
  assert.doesNotMatch(JSON.stringify([refuted, await agent.call("explain_run", { run: refuted.id })]), /hidden-customer/);
  assert.deepEqual((await agent.call("search_runs", { false_done: true })).runs.map((run) => run.id), [refuted.id]);

  const big = await open("big", '{"order":"o","cents":9007199254740993,"currency":"usd","customer":"c"}');
  assert.match((await agent.raw("explain_run", { run: big.id })).content[0].text, /"cents":9007199254740993/);
  const effect = { run: big.id, key: "e", operation: "charge", origin: "pay", object: "o" };
  assert.equal((await agent.call("ask_effect", effect)).decision, "deny");
  assert.equal((await agent.call("report_effect", { ...effect, outcome: "done" })).outcome, "done");
  for (const [name, args, cause] of [
    ["report_effect", effect, /outcome is missing/],
    ["ask_effect", { ...effect, outcome: "done" }, /outcome/],
    ["open_run", { contract: "other", key: "k" }, /narrowed/],
    ["open_run", { contract: "refund", key: "k", params: "{" }, /params/],
    ["submit_claim", { run: big.id, status: "finished" }, /status must be/],
  ]) {
    const result = await agent.raw(name, args);
    assert.ok(result.isError);
    assert.match(result.content[0].text, cause);
  }
  await assert.rejects(agent.raw("review_run", {}), /unknown tool/);

  const reviewer = await connect(via, { name: `${via}-reviewer`, role: "reviewer", tools: ["explain_run", "review_run", "get_decision"] });
  assert.equal(await reviewer.names(), "explain_run get_decision review_run");
  assert.match(JSON.stringify(await reviewer.call("explain_run", { run: refuted.id })), /hidden-customer/);
  const reviewed = await reviewer.call("review_run", { run: verified.id, action: "overturn", receipt: verified.receipts[0].digest, note: "wrong order" });
  assert.equal(reviewed.verdict, "REFUTED");
  assert.equal((await reviewer.call("get_decision", { family: contracts[0].family })).family, contracts[0].family);

  await admin("DELETE", `/v1/tokens/${via}`);
  await assert.rejects(agent.listTools(), /revoked/);
  assert.match(await agent.raw("list_contracts").then((result) => result.content[0].text, String), /revoked/);
  await Promise.all([agent.close(), reviewer.close()]);
}
assert.deepEqual(lists[0], lists[1]);
