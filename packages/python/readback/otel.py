"""Delivers each run's OpenTelemetry spans before its claim.

The SDK's own processors drop spans when their queue is full or an export fails, and still report a good flush.
A claim would then overtake the span that refutes it.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from opentelemetry import context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.trace import SpanContext, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ._client import Readback, Trace
from ._types import Run

__all__ = ["ReadbackSpanProcessor"]

_TRACE = context.create_key("readback.trace")
_DELAY = 1  # seconds for which a span waits for others
_MAX_SPANS, _MAX_BYTES = 2048, 4 << 20  # of one request


class ReadbackSpanProcessor(SpanProcessor):
    """Add it to the tracer provider. It sends the spans that start inside the client's runs, and no others."""

    def __init__(self, client: Readback) -> None:
        self._client = client
        self._traces: WeakValueDictionary[int, _RunTrace] = WeakValueDictionary()
        self._started: dict[int, _RunTrace] = {}
        client._trace = self._follow

    def _follow(self, run: Run) -> Trace:
        trace = _RunTrace(self._client, run)
        return self._traces.setdefault(trace.id, trace)

    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        ids = span.context
        trace = self._traces.get(ids.trace_id) or context.get_value(_TRACE, parent_context) or context.get_value(_TRACE)
        if isinstance(trace, _RunTrace) and trace.client is self._client:
            self._started[ids.span_id] = trace
            trace.open[ids.span_id] = span
            if ids.trace_id != trace.id and "readback.run" not in (span.attributes or {}):
                span.set_attribute("readback.run", trace.run_id)

    def on_end(self, span: ReadableSpan) -> None:
        if trace := self._started.pop(span.context.span_id, None):
            trace.add(span)
            del trace.open[span.context.span_id]

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return all([trace.try_flush() for trace in list(self._traces.values())])

    def shutdown(self) -> None:
        self.force_flush()


def _start_of(span: Span) -> ReadableSpan:
    """Shows what a span that is still open has begun. Its id is another, as the server keeps a span's first copy."""
    ids = SpanContext(span.context.trace_id, span.context.span_id ^ (2**64 - 1), False, span.context.trace_flags)
    return ReadableSpan(
        span.name, ids, span.parent, span.resource, {**(span.attributes or {}), "readback.open": True}, span.events,
        kind=span.kind, start_time=span.start_time, end_time=span.start_time, instrumentation_scope=span.instrumentation_scope,
    )


class _RunTrace(Trace):
    def __init__(self, client: Readback, run: Run) -> None:
        self.client, self.run_id = client, run["id"]
        self._carrier = {"traceparent": run["traceparent"]}
        self.id = get_current_span(TraceContextTextMapPropagator().extract(self._carrier)).get_span_context().trace_id
        self.open: dict[int, Span] = {}
        self._ended: list[ReadableSpan] = []
        self._timer: threading.Timer | None = None
        self._timing, self._sending = threading.Lock(), threading.Lock()

    @contextmanager
    def joined(self) -> Iterator[None]:
        token = context.attach(context.set_value(_TRACE, self, TraceContextTextMapPropagator().extract(self._carrier, context.get_current())))
        try:
            yield
        finally:
            context.detach(token)

    def add(self, span: ReadableSpan) -> None:
        with self._timing:
            self._ended.append(span)
            if self._timer is None:
                self._timer = threading.Timer(_DELAY, self.try_flush)
                self._timer.start()

    def try_flush(self) -> bool:
        try:
            self._deliver()
        except Exception as error:
            logging.getLogger("readback").warning("spans of run %s are not delivered yet: %s", self.run_id, error)
            return False
        return True

    def flush(self) -> None:
        for span in self.open.copy().values():
            self.add(_start_of(span))
        self._deliver()

    def _deliver(self) -> None:
        """A span leaves the queue only once the server has it."""
        token = context.attach(context.Context())  # or an instrumented request would add a span to the run, for ever
        try:
            with self._sending:
                with self._timing:
                    if self._timer:
                        self._timer.cancel()
                    self._timer, left = None, len(self._ended)
                while count := min(left, _MAX_SPANS):
                    while len(body := encode_spans(self._ended[:count]).SerializeToString()) > _MAX_BYTES and count > 1:
                        count //= 2
                    self.client._transport.send("POST", "/v1/traces", body, "application/x-protobuf")
                    del self._ended[:count]
                    left -= count
        finally:
            context.detach(token)
