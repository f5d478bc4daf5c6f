// A LangChain.js agent with one tool, under OpenLLMetry's LangChain and OpenAI instrumentors.
import * as callbackManagerModule from "@langchain/core/callbacks/manager";
import * as traceloop from "@traceloop/node-server-sdk";
import { context, propagation } from "@opentelemetry/api";
import OpenAI from "openai";

traceloop.initialize({
  appName: "agent",
  baseUrl: process.env.READBACK_URL,
  apiKey: process.env.READBACK_TOKEN,
  traceloopSyncEnabled: false,
  instrumentModules: { langchain: { callbackManagerModule }, openAI: OpenAI },
});
const { createAgent, tool } = await import("langchain");
const { ChatOpenAI } = await import("@langchain/openai");

const agent = createAgent({
  model: new ChatOpenAI({ model: "gpt-4.1", apiKey: "made-up", configuration: { baseURL: process.env.MODEL_URL } }),
  tools: [tool(async () => "gone", { name: "delete_card", description: "Deletes a card", schema: { type: "object", properties: {} } })],
});
const run = propagation.extract(context.active(), { traceparent: process.env.TRACEPARENT });
await context.with(run, () => traceloop.withWorkflow({ name: "work" }, () => agent.invoke({ messages: [{ role: "user", content: "Go." }] })));
await traceloop.forceFlush();
