"""Sends a request until it is answered. Every request to Readback is safe to send again."""

import json
import random
import ssl
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

_REPLY_TIMEOUT = 90
_TEMPORARY = (429, 502, 503, 504)  # Readback answers 429 or 503, and a proxy in front of it the others


class ReadbackError(Exception):
    """Readback refused a request with this HTTP status, or could not be reached, and the status is None."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Transport:
    """Follows no redirect and uses no proxy, so the token goes only to the server."""

    def __init__(self, url: str, token: str, patience: float) -> None:
        self._url, self._token, self._patience = urlsplit(url), token.strip(), patience
        if self._url.scheme not in ("http", "https") or not self._url.netloc:
            raise ValueError(f"Readback's address looks like http://127.0.0.1:8420, not {url!r}")
        if not self._token.startswith("rb_") or not self._token.isprintable():
            raise ValueError("set READBACK_TOKEN to a token, which `readback tokens create NAME --role agent` makes")

    def send(self, method: str, path: str, body: bytes | None, media_type: str) -> bytes:
        pause, give_up = 0.05, None
        while True:
            try:
                return self._send_once(method, path, body, media_type)
            except ReadbackError as error:
                give_up = give_up or time.monotonic() + self._patience
                untrusted = isinstance(error.__cause__, ssl.SSLCertVerificationError)
                if error.status not in (None, *_TEMPORARY) or untrusted or time.monotonic() >= give_up:
                    raise
            time.sleep(pause * random.uniform(1, 1.5))
            pause = min(2 * pause, 1)

    def _send_once(self, method: str, path: str, body: bytes | None, media_type: str) -> bytes:
        connect = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        connection = connect(self._url.netloc, timeout=_REPLY_TIMEOUT)
        try:
            connection.request(method, self._url.path.rstrip("/") + path, body, {"Authorization": f"Bearer {self._token}", "Content-Type": media_type})
            response = connection.getresponse()
            reply = response.read()
        except (OSError, HTTPException) as cause:
            raise ReadbackError(f"Readback did not answer at {self._url.netloc}: {cause}") from cause
        finally:
            connection.close()
        if response.status < 300:
            return reply
        if response.getheader("Content-Type") == "application/problem+json":
            raise ReadbackError(json.loads(reply)["detail"], response.status)
        raise ReadbackError(f"{method} {path} was answered with {response.status} {response.reason}", response.status)
