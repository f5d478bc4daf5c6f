// Connects with the official SDK's OAuth client. It prints the address that a person must open, and then the run that it claimed.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const callback = createServer((_, response) => response.setHeader("Content-Type", "text/html").end('<link rel="icon" href="data:,"><main>Back at the assistant</main>'));
await once(callback.listen(0, "127.0.0.1"), "listening");
const returned = once(callback, "request");

const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`, saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "<b>Desk</b> Helper", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  state: () => "the state",
  clientInformation: () => saved.client, saveClientInformation: (client) => (saved.client = client),
  tokens: () => saved.tokens, saveTokens: (tokens) => (saved.tokens = tokens),
  codeVerifier: () => saved.verifier, saveCodeVerifier: (verifier) => (saved.verifier = verifier),
  redirectToAuthorization: (url) => console.log(url.href),
};
const transport = () => new StreamableHTTPClientTransport(new URL(`${process.env.SERVER}/mcp`), { authProvider });

const first = transport();
await assert.rejects(new Client({ name: "test", version: "1" }).connect(first), UnauthorizedError);
const answer = new URL((await returned)[0].url, redirectUrl).searchParams;
assert.equal(answer.get("state"), "the state");
assert.equal(answer.get("iss"), process.env.SERVER);
await first.finishAuth(answer.get("code"));

const client = new Client({ name: "test", version: "1" });
await client.connect(transport());
const call = (name, args) => client.callTool({ name, arguments: args });
assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name).sort(), ["list_contracts", "open_run", "report_effect", "submit_claim"]);
assert.deepEqual((await call("list_contracts", {})).structuredContent.contracts.map((c) => c.name), ["refund"]);
const params = { order: "paid", cents: 1200, currency: "usd", customer: "cus_paid" };
assert.ok((await call("open_run", { contract: "other", key: "k", params })).isError);
const run = (await call("open_run", { contract: "refund", key: "by-oauth", params })).structuredContent;

// The SDK refreshes when its access token is refused.
const { refresh_token } = saved.tokens;
saved.tokens.access_token += "0";
assert.equal((await call("submit_claim", { run: run.id, status: "done" })).structuredContent.verdict, "VERIFIED");
assert.notEqual(saved.tokens.refresh_token, refresh_token);
console.log(run.id);
await client.close();
callback.close();
callback.closeAllConnections();
