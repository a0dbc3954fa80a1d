"""Where a subject's server is, with any credentials in its URL kept apart."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from ...defaults import KEY_VARIABLE
from ...errors import AnchorlabError

_SHORTEST_SECRET = 6  # a query's "1" is no secret, and blanking it would garble messages


@dataclass(frozen=True)
class Address:
    url: str  # safe to store and show
    _login: str = field(default="", repr=False)
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def parse(cls, written: str) -> Self:
        # No message quotes the URL: it may hold a password.
        malformed = AnchorlabError("the base URL is not of the form http(s)://HOST[:PORT]/PATH")
        try:
            scheme, place, path, query, _ = parts = urlsplit(written.strip())
            usable = scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            raise malformed from None
        if not usable or "@" in path or re.search(r"\s", written.strip()):
            raise malformed
        if len(key := _key()) >= _SHORTEST_SECRET and key in path:
            raise AnchorlabError("the base URL's path holds the key, and studies record that path")
        login, _, host = place.rpartition("@")
        path = re.sub(r"(/chat)?/completions$", "", path.rstrip("/")) or "/v1"
        login = unquote(login if not login or ":" in login else f"{login}:")
        return cls(f"{scheme}://{host.lower()}{path}", login, tuple(parse_qsl(query)))

    @property
    def headers(self) -> dict[str, str]:
        if self._login:
            return {"Authorization": f"Basic {b64encode(self._login.encode()).decode()}"}
        if not re.fullmatch(r"[!-~]*", key := _key()):
            raise AnchorlabError(f"{KEY_VARIABLE} is not a key: it has spaces or non-ASCII characters")
        return {"Authorization": f"Bearer {key}"} if key else {}

    def redact(self, message: str) -> str:
        """Servers quote the credentials that they were sent."""
        sent = [value.split()[-1] for value in self.headers.values()]
        secrets = [*sent, self._login, *self._login.split(":", 1), *(value for _, value in self.query)]
        long = sorted((secret for secret in secrets if len(secret) >= _SHORTEST_SECRET), key=len)
        return re.sub("|".join(map(re.escape, reversed(long))), "***", message) if long else message


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()
