import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import TestCase

from opentelemetry import context, propagate, trace
from opentelemetry.sdk.trace import TracerProvider
from readback import Attempt, Claim, Judged, Readback, ReadbackError
from readback.otel import ReadbackSpanProcessor
from world import Job, admin

rb, flaky, spanless = Readback(), Readback(os.environ["PROXY"] + "/flaky"), Readback(os.environ["PROXY"] + "/spanless", patience=0.2)
provider = TracerProvider(shutdown_on_exit=False)
for client in rb, flaky, spanless:
    provider.add_span_processor(ReadbackSpanProcessor(client))
tracer = provider.get_tracer("agent")


def use(tool: str, parent: context.Context | None = None, arguments: str = "") -> None:
    tracer.start_span(f"execute_tool {tool}", parent, attributes={"gen_ai.tool.name": tool, "arguments": arguments}).end()


def first_verdict(run: Judged) -> object:
    return admin.call("GET", f"/v1/runs/{run['id']}")["receipts"][0]["verdict"]


def in_another_thread(tool: str) -> None:
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    ThreadPoolExecutor().submit(lambda: use(tool, propagate.extract(carrier))).result()


def amid_a_flood(tool: str) -> None:
    use(tool)
    for n in range(10_000):
        use("look", arguments="x" * (1 << 20) if n < 10 else "")


def never_ended(tool: str) -> None:
    tracer.start_span("call", trace.set_span_in_context(tracer.start_span("step"))).set_attribute("gen_ai.tool.name", tool)


def in_another_trace(tool: str) -> None:
    use(tool, context.Context())


for client, contract, how in [
    (rb, "watched", use), (rb, "private", use), (flaky, "watched", use), (rb, "watched", in_another_thread), (rb, "watched", in_another_trace),
    (rb, "watched", never_ended), (rb, "watched", amid_a_flood),
]:
    for tool, verdict in ("look", "VERIFIED"), ("delete_card", "REFUTED"):
        job = Job()

        def work(_: Attempt) -> Claim:
            with tracer.start_as_current_span("agent"):
                how(tool)
            return job.set("done")

        # The application's own span is still open, and is not the run's.
        with tracer.start_as_current_span("request") as request:
            run = job.run(client, contract, work)
            assert trace.get_current_span() is request
        assert first_verdict(run) == verdict, (how, run)
assert len(admin.call("GET", f"/v1/runs/{run['id']}/spans")["spans"]) == 10_002

job = Job()
run = job.run(rb, "watched", lambda _: job.set("done"))
assert (run["verdict"], run["account"]) == ("UNKNOWN", "missing"), run

# No claim goes without its spans.
job = Job()
with TestCase().assertRaisesRegex(ReadbackError, "503"):
    job.run(spanless, "watched", work)
assert job.claimed() is None


async def together() -> list[Judged]:
    both = asyncio.Barrier(2)

    async def one(tool: str) -> Judged:
        job = Job()

        async def work(_: Attempt) -> Claim:
            await both.wait()
            use(tool)
            return job.set("done")

        return await rb.arun("watched", work, key=job.key, params={"job": job.key})

    return list(await asyncio.gather(one("look"), one("delete_card")))


assert [first_verdict(run) for run in asyncio.run(together())] == ["VERIFIED", "REFUTED"]

# A span that names its tool after the verdict still refutes.
job, late = Job(), []


def hasty(_: Attempt) -> Claim:
    use("look")
    late.append(tracer.start_span("call"))
    return job.set("done")


run = job.run(rb, "watched", hasty)
assert run["verdict"] == "VERIFIED", run
late[0].set_attribute("gen_ai.tool.name", "delete_card")
late.pop().end()
give_up = time.monotonic() + 60
while rb.call("GET", f"/v1/runs/{run['id']}")["verdict"] != "REFUTED":
    assert time.monotonic() < give_up
    time.sleep(0.1)
print("all held")
