import asyncio
import os
import sys
from collections.abc import Callable
from unittest import TestCase

from readback import Attempt, Check, Claim, Judged, Readback, ReadbackError, done, failed
from world import Job

raises = TestCase().assertRaisesRegex
rb = Readback()

# Work is done once, however often it is asked for, and whichever replies are lost.
job = Job()
for client in Readback(os.environ["PROXY"] + "/flaky/"), rb:
    run = job.run(client, "job", lambda _: job.set("done") and done({"count": 2**60 + 1}))
    assert (run["verdict"], len(job.attempts)) == ("VERIFIED", 1) and "rb_" not in repr([run, job.attempts]), run
assert Judged.__required_keys__ <= run.keys() and Check.__required_keys__ <= run["checks"][0].keys(), run
assert rb.call("GET", f"/v1/runs/{run['id']}")["claim"]["output"] == {"count": 2**60 + 1}

job = Job()
assert job.run(rb, "job", lambda _: done({"count": 1}))["verdict"] == "REFUTED" and len(job.attempts) == 1

# A resend uses up no attempt.
job = Job()
run = job.run(Readback(os.environ["PROXY"] + "/flaky"), "mend", lambda attempt: job.set("done" if attempt.number == 3 else "wrong"))
assert run["verdict"] == "VERIFIED" and [(a.number, "finished" in a.feedback) for a in job.attempts] == [(1, False), (2, True), (3, True)], job.attempts
job = Job()
assert job.run(rb, "mend", lambda _: job.set("wrong"))["verdict"] == "REFUTED" and len(job.attempts) == 3
job = Job()
assert job.run(rb, "mend", lambda _: failed())["verdict"] != "VERIFIED" and len(job.attempts) == 1


# Another process claims first.
def overtaken(attempt: Attempt) -> Claim:
    job.set("done")
    rb.call("POST", "/v1/claims", {"run": attempt.run["id"], "status": "done", "output": {"count": 1}})
    return done({"count": 2})


job = Job()
assert job.run(rb, "job", overtaken)["verdict"] == "VERIFIED"

# Work that goes wrong is claimed as unknown, and not done again.
faults: list[tuple[Callable[[Attempt], Claim], type[BaseException], str]] = [
    (lambda _: sys.exit("stopped"), SystemExit, "stopped"),
    (lambda _: done({"count": 1 // 0}), ZeroDivisionError, "zero"),
    (lambda _: None, TypeError, "must return done"),  # type: ignore[list-item,return-value]
    (lambda _: done({"count": "many"}), ReadbackError, "count"),
    (lambda _: done({"count": object()}), TypeError, "not JSON serializable"),
]
for work, kind, words in faults:
    job = Job()
    with raises(kind, words):
        job.run(rb, "job", work)
    assert job.claimed() == "unknown" and job.run(rb, "job", work)["verdict"] != "VERIFIED" and len(job.attempts) == 1

job = Job()
for client, contract, words in [
    (rb, "unheard-of", "no contract"), (Readback(token="rb_nobody_1"), "job", "does not know"), (Readback(os.environ["PROXY"] + "/moved"), "job", "307"),
]:
    with raises(ReadbackError, words):
        job.run(client, contract, lambda _: done())
assert not job.attempts
with raises(ValueError, "looks like http"):
    Readback("localhost:8420")


async def together(jobs: list[Job]) -> list[Judged]:
    async def one(job: Job, state: str) -> Judged:
        async def work(_: Attempt) -> Claim:
            return await asyncio.to_thread(job.set, state)

        return await rb.arun("mend", work, key=job.key, params={"job": job.key})

    return await asyncio.gather(*map(one, jobs, ["done", "wrong"]))


assert [run["verdict"] for run in asyncio.run(together([Job(), Job()]))] == ["VERIFIED", "REFUTED"]


async def cancelled(job: Job) -> None:
    async def work(attempt: Attempt) -> Claim:
        job.attempts.append(attempt)
        task.cancel()
        return await asyncio.Future[Claim]()

    task = asyncio.create_task(rb.arun("job", work, key=job.key, params={"job": job.key}))
    await asyncio.wait([task])
    assert task.cancelled()


job = Job()
asyncio.run(cancelled(job))
assert job.claimed() == "unknown"
print("all held")
