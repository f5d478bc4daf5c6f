import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { OpenTelemetry } from "@ai-sdk/otel";
import { type SpanOptions, type Span, trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { generateText, registerTelemetry, stepCountIs, tool } from "ai";
import { done, Readback } from "readback";
import { ReadbackSpanProcessor } from "readback/otel";
import { z } from "zod";
import { behind, Job } from "./world.mjs";

const rb = new Readback(), flaky = behind("flaky"), spanless = behind("spanless", 200);
const sdk = new NodeSDK({ autoDetectResources: false, spanProcessors: [rb, flaky, spanless].map((client) => new ReadbackSpanProcessor(client)) });
await assert.rejects(new Job().run(rb, "watched", () => assert.fail("the work began")), /start the SDK first/);
sdk.start();
registerTelemetry(new OpenTelemetry());
const tracer = trace.getTracer("agent");

const use = (name: string, options: SpanOptions = {}) => tracer.startSpan(`execute_tool ${name}`, options).end();
const inAnotherTrace = (name: string) => use(name, { root: true });
const neverEnded = (name: string) => tracer.startActiveSpan("step", () => tracer.startSpan("call").setAttribute("gen_ai.tool.name", name));
function amidAFlood(name: string) {
  use(name);
  for (let n = 0; n < 10_000; n++) use("look", { attributes: { arguments: n < 10 ? "x".repeat(1 << 20) : "" } });
}
const byAModel = (name: string) => generateText({
  model: createOpenAICompatible({ name: "mock", baseURL: `${process.env.WORLD}/model/${name}` })("m-2"),
  prompt: "Go.", stopWhen: stepCountIs(3), tools: { [name]: tool({ inputSchema: z.object({}), execute: async () => "ok" }) },
});

type Spans = { spans: object[]; usage: { calls: number; input_tokens: number } };
for (const [client, contract, how] of [
  [rb, "watched", use], [rb, "private", use], [flaky, "watched", use], [rb, "watched", inAnotherTrace],
  [rb, "watched", neverEnded], [rb, "watched", amidAFlood], [rb, "watched", byAModel],
] as const) {
  // The two runs overlap, inside a span of the application's own that is still open.
  await tracer.startActiveSpan("request", () => Promise.all([["look", "VERIFIED"], ["delete_card", "REFUTED"]].map(async ([name, verdict]) => {
    const job = new Job();
    const run = await job.run(client, contract, async () => {
      await job.set("done");
      await tracer.startActiveSpan("agent", async (span) => (await how(name), span.end()));
      return done();
    });
    assert.equal((await job.read()).receipts[0].verdict, verdict, `${how.name}: ${run.summary}`);
    if (how === amidAFlood) assert.equal((await job.read<Spans>("/spans")).spans.length, 10_002);
    if (how === byAModel) assert.partialDeepStrictEqual((await job.read<Spans>("/spans")).usage, { calls: 2, input_tokens: 22 });
  })));
}

let job = new Job();
assert.partialDeepStrictEqual(await job.run(rb, "watched", () => job.set("done")), { verdict: "UNKNOWN", account: "missing" });

// No claim goes without its spans.
job = new Job();
await assert.rejects(job.run(spanless, "watched", () => (use("delete_card"), job.set("done"))), { status: 503 });
assert.equal((await job.read()).claim, undefined);

// A span that names its tool after the verdict still refutes.
let late!: Span;
job = new Job();
await job.run(rb, "watched", () => (use("look"), (late = tracer.startSpan("call")), job.set("done")));
assert.equal((await job.read()).receipts[0].verdict, "VERIFIED");
late.setAttribute("gen_ai.tool.name", "delete_card").end();
for (let tries = 600; (await job.read()).receipts.at(-1)?.verdict !== "REFUTED"; await sleep(100)) assert.ok(tries--);
console.log("all held");
