"""From a rater's name to where its calls go and which key goes with them."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from ..core.errors import AnchorlabError

_VENDOR_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    # A variable of its own, so that a vendor's key never reaches a server the user merely pointed at.
    "compatible": "ANCHORLAB_RATER_API_KEY",
}
_FORMS = "use openai/MODEL, anthropic/MODEL or MODEL@http://HOST/v1"
_SHORTEST_SECRET = 6  # blanking every "1" of an error message would hide nothing and ruin it


@dataclass(frozen=True)
class Endpoint:
    """`name` and `url` hold no credentials: those written into a URL are kept apart."""

    name: str
    provider: str
    model: str
    url: str
    login: str = field(default="", repr=False)
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def key_variable(self) -> str:
        return _KEY_VARIABLES[self.provider]

    def key(self) -> str:
        """Empty when there is none and the server is the user's own, which may well need none."""
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.url in _VENDOR_URLS.values():
            raise AnchorlabError(f"the rater {self.name} needs a key: set {self.key_variable}")
        if not re.fullmatch(r"[!-~]*", key):
            raise AnchorlabError(f"{self.key_variable} is not a key: it has spaces or non-ASCII characters")
        return key

    def login_header(self) -> dict[str, str]:
        return {"Authorization": f"Basic {b64encode(self.login.encode()).decode()}"} if self.login else {}

    def redact(self, message: str) -> str:
        """Servers quote the credentials they were sent, and failures are stored in studies."""
        secrets = [
            os.environ.get(self.key_variable, "").strip(),
            self.login,
            *self.login.split(":", 1),
            b64encode(self.login.encode()).decode(),
            *(value for _, value in self.query),
        ]
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                message = message.replace(secret, "***")
        return message


def find_endpoint(name: str, base_url: str | None = None) -> Endpoint:
    # Model names may hold "@" too, so only one that a URL follows counts.
    named, *inline = re.split(r"@(?=[A-Za-z][A-Za-z0-9+.-]*://)", name.strip(), maxsplit=1)
    if inline and base_url:
        raise AnchorlabError("give the rater's URL once: after @ in its name, or as the base URL")
    if "://" in named:
        raise AnchorlabError(f"the rater's name needs a model before the URL: {_FORMS}")
    if re.search(r"@.*[:/]", named):
        raise AnchorlabError("the rater's URL must begin with http:// or https://")
    given_url = inline[0] if inline else base_url
    prefix, slash, rest = named.partition("/")
    provider, model = (prefix.lower(), rest) if slash and prefix.lower() in _KEY_VARIABLES else ("", named)
    if not model.strip() or not (given_url or provider in _VENDOR_URLS):
        raise AnchorlabError(f"unknown rater {named!r}: {_FORMS}")

    written = given_url or os.environ.get(f"{provider.upper()}_BASE_URL") or _VENDOR_URLS[provider]
    try:
        parts = urlsplit(written.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
        if "@" in parts.path or re.search(r"\s", parts.geturl()):  # an unescaped "/" in a password
            raise ValueError
    except ValueError:
        # The URL is not quoted: it may hold a password.
        raise AnchorlabError("the rater's URL is not of the form http(s)://HOST[:PORT]/PATH") from None
    login, _, host = parts.netloc.rpartition("@")
    path = parts.path.rstrip("/")
    # The SDKs append these themselves, and users paste them.
    path = re.sub(r"/v1(/messages)?$" if provider == "anthropic" else r"/chat/completions$", "", path)
    url = f"{parts.scheme}://{host.lower()}{path}"
    return Endpoint(
        name=(f"{provider}/{model}" if provider else model) + (f"@{url}" if given_url else ""),
        provider=provider or "compatible",
        model=model,
        url=url,
        login=unquote(login) + ("" if not login or ":" in login else ":"),
        query=tuple(parse_qsl(parts.query)),
    )
