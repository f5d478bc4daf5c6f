// Delivers each run's OpenTelemetry spans before its claim.
//
// The SDK's own processor drops spans when its queue is full or an export fails, and a later flush does not say so.
// A claim would then overtake the span that refutes it.
import { context, type Context, diag, ROOT_CONTEXT, type Span, trace, TraceFlags } from "@opentelemetry/api";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { type Readback, type Trace, tracers } from "./client.js";
import type { Transport } from "./http.js";
import type { Run } from "./types.js";

type EndedSpan = Parameters<typeof JsonTraceSerializer.serializeRequest>[0][number];

/** How many milliseconds a span waits for others. */
const delay = 1000;
/** These bound one request. */
const maxSpans = 2048, maxBytes = 4 << 20;

/** Give it to the tracer provider. It sends the spans that start inside the client's runs, and no others. */
export class ReadbackSpanProcessor {
  readonly #key = Symbol("readback.trace");
  readonly #traces = new Map<string, WeakRef<RunTrace>>();
  readonly #forget = new FinalizationRegistry<string>((id) => this.#traces.get(id)?.deref() ?? this.#traces.delete(id));
  readonly #started = new WeakMap<object, RunTrace>();

  constructor(client: Readback) {
    tracers.set(client, (run, transport) => {
      const fresh = new RunTrace(run, transport, this.#key);
      if (!fresh.joined(() => context.active().getValue(this.#key))) {
        throw new Error("OpenTelemetry has no context manager, so no span could join the run; start the SDK first");
      }
      const known = this.#traces.get(fresh.id)?.deref();
      if (known) return known;
      this.#traces.set(fresh.id, new WeakRef(fresh));
      this.#forget.register(fresh, fresh.id);
      return fresh;
    });
  }

  onStart(span: Span & { attributes: object }, parent: Context): void {
    const { traceId } = span.spanContext();
    const own = this.#traces.get(traceId)?.deref() ?? ((parent.getValue(this.#key) ?? context.active().getValue(this.#key)) as RunTrace | undefined);
    if (!own) return;
    this.#started.set(span, own);
    own.open.add(span);
    if (traceId !== own.id && !("readback.run" in span.attributes)) span.setAttribute("readback.run", own.run.id);
  }

  onEnd(span: object): void {
    const own = this.#started.get(span);
    if (own?.open.delete(span)) own.add(span as EndedSpan);
  }

  async forceFlush(): Promise<void> {
    await Promise.all([...this.#traces.values()].map((own) => own.deref()?.deliver()));
  }

  shutdown(): Promise<void> {
    return this.forceFlush();
  }
}

/** Shows what a span that is still open has begun. Its id is another, as the server keeps a span's first copy. */
function startOf(span: EndedSpan): EndedSpan {
  const { name, kind, parentSpanContext, startTime, status, resource, instrumentationScope, droppedAttributesCount, droppedEventsCount } = span;
  const ids = span.spanContext();
  const spanId = BigInt.asUintN(64, ~BigInt(`0x${ids.spanId}`)).toString(16).padStart(16, "0");
  return {
    name, kind, parentSpanContext, startTime, status, resource, instrumentationScope, droppedAttributesCount, droppedEventsCount,
    spanContext: () => ({ ...ids, spanId }), attributes: { ...span.attributes, "readback.open": true }, events: [...span.events],
    endTime: startTime, duration: [0, 0], ended: true, links: [], droppedLinksCount: 0,
  };
}

class RunTrace implements Trace {
  readonly id: string;
  readonly open = new Set<object>();
  readonly #parentId: string;
  readonly #ended: EndedSpan[] = [];
  #timer?: ReturnType<typeof setTimeout>;
  #sending: Promise<void> = Promise.resolve();

  constructor(readonly run: Run, private readonly transport: Transport, private readonly key: symbol) {
    [, this.id, this.#parentId] = run.traceparent.split("-");
  }

  joined<T>(work: () => T): T {
    const parent = { traceId: this.id, spanId: this.#parentId, traceFlags: TraceFlags.SAMPLED, isRemote: true };
    return context.with(trace.setSpanContext(context.active(), parent).setValue(this.key, this), work);
  }

  add(span: EndedSpan): void {
    this.#ended.push(span);
    this.#timer ??= setTimeout(() => this.deliver().catch((error) => diag.warn(`spans of run ${this.run.id} are not delivered yet: ${error}`)), delay);
  }

  flush(): Promise<void> {
    for (const span of this.open) this.add(startOf(span as EndedSpan));
    return this.deliver();
  }

  deliver(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    // Under the run's context, an instrumented request would add a span to it, for ever.
    const send = () => context.with(ROOT_CONTEXT, () => this.#send());
    return (this.#sending = this.#sending.then(send, send));
  }

  /** A span leaves the queue only once the server has it. */
  async #send(): Promise<void> {
    for (let left = this.#ended.length, count; (count = Math.min(left, maxSpans)); left -= count) {
      let body;
      while ((body = JsonTraceSerializer.serializeRequest(this.#ended.slice(0, count))!).length > maxBytes && count > 1) count >>= 1;
      await this.transport.send("POST", "/v1/traces", body);
      this.#ended.splice(0, count);
    }
  }
}
