// Has Readback check an agent's work. Start at Readback.run; readback/otel adds the agent's spans.
export { Readback, type Settings } from "./client.js";
export { ReadbackError } from "./http.js";
export * from "./types.js";
