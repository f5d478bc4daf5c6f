// Refunds an order in the sample world. The run and the claim go over NATS, and the span over OTLP. See ../README.md.
import { connect } from "@nats-io/transport-node";
import { defaultTextMapGetter, ROOT_CONTEXT } from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

interface Run {
  id: string;
  traceparent: string;
  verdict?: string;
  summary?: string;
}

function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`set ${name}; see examples/agents/README.md`);
  return value;
}

const name = "example", token = setting("AGENT_TOKEN"), world = setting("WORLD_URL");
const exporter = new OTLPTraceExporter({ url: `${setting("READBACK_URL")}/v1/traces`, headers: { Authorization: `Bearer ${token}` } });
const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
const nats = await connect({ servers: setting("NATS_URL"), user: name, pass: token, inboxPrefix: `_INBOX.${name}` });

async function readback(subject: "open" | "claims" | "runs", body: object): Promise<Run> {
  const reply = await nats.request(`readback.${subject}.${name}`, JSON.stringify(body), { timeout: 90_000 });
  if (Number(reply.headers?.get("Readback-Status")) >= 400) throw new Error(reply.json<{ detail: string }>().detail);
  return reply.json<Run>();
}

// Opening the run fixes what "done" means, before any work.
const order = `order-${crypto.randomUUID().slice(0, 8)}`;
let run = await readback("open", {
  contract: "refund", key: order, versions: { agent: "typescript" },
  params: { order, cents: 1200, currency: "usd", customer: "cus_1" },
});

// The work, which the agent does with its own key. A span under the run's traceparent joins the run.
const parent = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, { traceparent: run.traceparent }, defaultTextMapGetter);
const span = provider.getTracer(name).startSpan("execute_tool refund", {}, parent);
const response = await fetch(`${world}/v1/refunds`, {
  method: "POST",
  headers: { Authorization: "Bearer sample-agent-key", "Idempotency-Key": order },
  body: new URLSearchParams({ order, amount: process.env.PAY_CENTS ?? "1200", currency: "usd", customer: "cus_1" }),
});
if (!response.ok) throw new Error(`the refund was refused: ${await response.text()}`);
const refund = (await response.json()) as { id: string };
span.end();

// Spans go before the claim, so that the receipt takes them into account.
await provider.shutdown();
await readback("claims", { run: run.id, status: "done", output: { refund: refund.id } });
while (!run.verdict) run = await readback("runs", { run: run.id, wait: "30s" });
await nats.close();

console.log(`${run.verdict}  ${run.summary}\nrun ${run.id}`);
process.exitCode = run.verdict === "VERIFIED" ? 0 : 1;
