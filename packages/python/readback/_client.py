"""Takes a run from its opening to its verdict."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any, cast

from ._http import ReadbackError, Transport
from ._types import Attempt, Claim, Judged, Run

_WAIT = "?wait=30s"


class Trace:
    """A run's spans. This one has none; readback.otel has the real one."""

    def joined(self) -> AbstractContextManager[None]:
        return nullcontext()

    def flush(self) -> None:
        pass


class Readback:
    """A server, and an agent's token. They default to READBACK_URL and READBACK_TOKEN.

    A request is sent again for `patience` seconds while the server is away or busy. Threads and tasks may share one client.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 60) -> None:
        self._transport = Transport(url or os.environ.get("READBACK_URL") or "http://127.0.0.1:8420", token or os.environ.get("READBACK_TOKEN", ""), patience)
        self._trace: Callable[[Run], Trace] = lambda _: Trace()

    def call(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        """Calls any operation of the HTTP API that takes and gives JSON."""
        data = None if body is None else json.dumps({k: v for k, v in body.items() if v is not None}, allow_nan=False).encode()
        return json.loads(self._transport.send(method, path, data, "application/json"))

    def run(
        self, contract: str, work: Callable[[Attempt], Claim], *, key: str,
        params: Mapping[str, object] | None = None, versions: Mapping[str, str] | None = None, parent: str | None = None,
    ) -> Judged:
        """Opens a run, calls work in its trace, sends the spans and the claim, and waits for the verdict.

        Work is called again while the contract allows another attempt, and not at all if the key's run has had its claim.
        If it raises an exception or is interrupted, the claim is `unknown` and the exception goes on.
        """
        course = _Course(self, dict(contract=contract, key=key, params=params, versions=versions, parent=parent))
        while attempt := course.next_attempt():
            try:
                with course.trace.joined():
                    claim = work(attempt)
            except BaseException:
                course.abandon()
                raise
            course.claim(claim)
        return course.verdict()

    async def arun(
        self, contract: str, work: Callable[[Attempt], Awaitable[Claim]], *, key: str,
        params: Mapping[str, object] | None = None, versions: Mapping[str, str] | None = None, parent: str | None = None,
    ) -> Judged:
        """Is `run` for asyncio."""
        # Its own thread, since a few waits for a verdict would fill the loop's pool.
        thread = ThreadPoolExecutor(1)
        aside = partial(asyncio.get_running_loop().run_in_executor, thread)
        try:
            course = await aside(_Course, self, dict(contract=contract, key=key, params=params, versions=versions, parent=parent))
            while attempt := await aside(course.next_attempt):
                try:
                    with course.trace.joined():
                        claim = await work(attempt)
                except BaseException:
                    await asyncio.shield(aside(course.abandon))
                    raise
                await asyncio.shield(aside(course.claim, claim))
            return cast(Judged, await aside(course.verdict))
        finally:
            thread.shutdown(wait=False)


class _Course:
    """One run, as the server last gave it."""

    def __init__(self, client: Readback, opening: Mapping[str, object]) -> None:
        self._client, self._run = client, client.call("POST", "/v1/runs", opening)
        self._run.pop("capability", None)  # a secret, and runs get logged
        self._number = 0
        self.trace = client._trace(self._run)

    def next_attempt(self) -> Attempt | None:
        if self._run["state"] == "open" and self._number == 0:
            self._number = 1
            return Attempt(self._run, 1, "")
        attempts = self.verdict().get("attempts", {})
        number = len(attempts.get("earlier", [])) + 2
        if not attempts.get("retry") or number <= self._number:
            return None
        self._number = number
        return Attempt(self._run, number, self._run["summary"])

    def claim(self, claim: Claim) -> None:
        try:
            if not isinstance(claim, Claim):
                raise TypeError(f"work must return done(), failed() or unknown(), not a {type(claim).__name__}; async work goes to arun")
            self._send(_WAIT, {"status": claim.status, "output": claim.output})
        except BaseException:
            self.abandon()
            raise

    def abandon(self) -> None:
        """Left open, the run would have its work done twice."""
        with suppress(Exception):  # the caller hears of the first fault
            self._send("", {"status": "unknown", "inferred": "exit"})

    def _send(self, query: str, fields: Mapping[str, object]) -> None:
        # No claim goes without its spans: one of them may show a forbidden effect.
        self.trace.flush()
        attempt = self._number if "attempts" in self._run else None
        try:
            self._run = self._client.call("POST", "/v1/claims" + query, {"run": self._run["id"], "attempt": attempt, **fields})
        except ReadbackError as error:
            if error.status != 409:  # too late, or claimed by another process; the run is judged all the same
                raise
            self._run = self._client.call("GET", f"/v1/runs/{self._run['id']}")

    def verdict(self) -> Judged:
        while "verdict" not in self._run:
            time.sleep(0.05)  # a server that is stopping answers at once
            self._run = self._client.call("GET", f"/v1/runs/{self._run['id']}{_WAIT}")
        return cast(Judged, self._run)
