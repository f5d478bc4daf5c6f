import os
import uuid
from collections.abc import Callable
from urllib.request import urlopen

from readback import Attempt, Claim, Judged, Readback, done

admin = Readback(token=os.environ["ADMIN_TOKEN"])


class Job:
    def __init__(self) -> None:
        self.key = uuid.uuid4().hex
        self.attempts: list[Attempt] = []

    def set(self, state: str) -> Claim:
        urlopen(f"{os.environ['WORLD']}/jobs/{self.key}/{state}", b"").close()
        return done()

    def run(self, rb: Readback, contract: str, work: Callable[[Attempt], Claim]) -> Judged:
        def noted(attempt: Attempt) -> Claim:
            self.attempts.append(attempt)
            return work(attempt)

        return rb.run(contract, noted, key=self.key, params={"job": self.key}, versions={"model": "m-2"})

    def claimed(self) -> object:
        return admin.call("GET", f"/v1/runs/{self.attempts[0].run['id']}").get("claim", {}).get("status")
