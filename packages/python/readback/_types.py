"""What work is given and gives back. A run has more fields than are typed here; the API reference lists them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

Verdict = Literal["VERIFIED", "REFUTED", "UNKNOWN"]


class Check(TypedDict):
    name: str
    expect: str
    result: Literal["pass", "fail", "unknown"]


class Attempts(TypedDict, total=False):
    allowed: int
    earlier: list[dict[str, Any]]
    retry: bool


class _Optional(TypedDict, total=False):
    attempts: Attempts
    checks: list[Check]
    account: str
    cause: str


class Run(_Optional):
    id: str
    contract: str
    state: Literal["open", "verifying", "finished"]
    deadline: str
    traceparent: str


class Judged(Run):
    """A run that has its verdict."""

    verdict: Verdict
    summary: str


@dataclass(frozen=True)
class Attempt:
    run: Run
    number: int
    feedback: str
    """Why the attempt before was refuted. It is empty for the first."""


@dataclass(frozen=True)
class Claim:
    status: Literal["done", "failed", "unknown"]
    output: Mapping[str, object] | None = None


def done(output: Mapping[str, object] | None = None) -> Claim:
    """The work is done. The output has the fields that the contract asks for."""
    return Claim("done", output)


def failed(output: Mapping[str, object] | None = None) -> Claim:
    """The work was not done, and the agent gives up."""
    return Claim("failed", output)


def unknown(output: Mapping[str, object] | None = None) -> Claim:
    """The agent cannot tell how the work ended."""
    return Claim("unknown", output)
