"""Where a server is, a subject's or a rater's, with its credentials kept apart."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from .defaults import KEY_VARIABLE
from .errors import AnchorlabError

_SHORTEST_SECRET = 6  # a query's "1" is no secret, and blanking it would garble messages


@dataclass(frozen=True)
class Address:
    url: str  # safe to store and show
    key_variable: str
    login: str = field(repr=False)
    query: tuple[tuple[str, str], ...] = field(repr=False)

    @classmethod
    def parse(cls, written: str, key_variable: str, route: str, called: str, usual_path: str = "") -> Self:
        """`route` matches the end of a path that the client adds itself, and that users paste."""
        # No message quotes the URL: it may hold a password.
        malformed = AnchorlabError(f"{called} is not of the form http(s)://HOST[:PORT]/PATH")
        try:
            scheme, place, path, query, _ = parts = urlsplit(written.strip())
            usable = scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            raise malformed from None
        if not usable or "@" in path or re.search(r"\s", written.strip()):  # an unescaped "/" in a password
            raise malformed
        if len(key := os.environ.get(key_variable, "").strip()) >= _SHORTEST_SECRET and key in path:
            raise AnchorlabError(f"{called}'s path holds the key, and studies record that path")
        login, _, host = place.rpartition("@")
        path = re.sub(f"(?:{route})$", "", path.rstrip("/")) or usual_path
        login = unquote(login if not login or ":" in login else f"{login}:")
        return cls(f"{scheme}://{host.lower()}{path}", key_variable, login, tuple(parse_qsl(query)))

    @classmethod
    def of_subject(cls, written: str) -> Self:
        return cls.parse(written, KEY_VARIABLE, "(/chat)?/completions", "the base URL", "/v1")

    def key(self) -> str:
        if not re.fullmatch(r"[!-~]*", key := os.environ.get(self.key_variable, "").strip()):
            raise AnchorlabError(f"{self.key_variable} is not a key: it has spaces or non-ASCII characters")
        return key

    def login_header(self) -> dict[str, str]:
        return {"Authorization": f"Basic {b64encode(self.login.encode()).decode()}"} if self.login else {}

    def headers(self) -> dict[str, str]:
        return self.login_header() or ({"Authorization": f"Bearer {self.key()}"} if self.key() else {})

    def redact(self, message: str) -> str:
        """Servers quote the credentials that they were sent, and failures are stored in studies."""
        secrets = [os.environ.get(self.key_variable, "").strip(), *(value for _, value in self.query)]
        secrets += [self.login, *self.login.split(":", 1), b64encode(self.login.encode()).decode()]
        long = sorted((secret for secret in secrets if len(secret) >= _SHORTEST_SECRET), key=len)
        return re.sub("|".join(map(re.escape, reversed(long))), "***", message) if long else message
