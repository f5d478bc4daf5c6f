"""Has Readback check an agent's work. Start at Readback.run; readback.otel adds the agent's spans."""

from ._client import Readback
from ._http import ReadbackError
from ._types import Attempt, Check, Claim, Judged, Run, Verdict, done, failed, unknown

__all__ = ["Attempt", "Check", "Claim", "Judged", "Readback", "ReadbackError", "Run", "Verdict", "done", "failed", "unknown"]
