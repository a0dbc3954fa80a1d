"""From a rater's name to where its calls go and which key goes with them."""

import os
import re
from dataclasses import dataclass

from ..core.address import Address
from ..core.defaults import RATER_LIMIT
from ..core.errors import AnchorlabError

_VENDOR_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    # A variable of its own, so that a vendor's key never reaches a server the user merely pointed at.
    "compatible": "ANCHORLAB_RATER_API_KEY",
}
_FORMS = "use openai/MODEL, anthropic/MODEL or MODEL@http://HOST/v1"


@dataclass(frozen=True)
class Endpoint(Address):
    name: str  # like `url`, it holds no credentials
    provider: str
    model: str
    max_tokens: int | None = None  # per reply, if the name says

    def key(self) -> str:
        """Empty when there is none and the server is the user's own, which may well need none."""
        if not (key := super().key()) and self.url in _VENDOR_URLS.values():
            raise AnchorlabError(f"the rater {self.name} needs a key: set {self.key_variable}")
        return key


def find_endpoint(name: str, base_url: str | None = None) -> Endpoint:
    name, limited, limit = name.strip().partition(RATER_LIMIT)
    if limited and not (limit.isdecimal() and int(limit) > 0):
        raise AnchorlabError("a rater's token limit is given once, as a whole number from 1")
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
    route = "/v1(/messages)?" if provider == "anthropic" else "/chat/completions"
    address = Address.parse(written, _KEY_VARIABLES[provider or "compatible"], route, "the rater's URL")
    name = (f"{provider}/{model}" if provider else model) + (f"@{address.url}" if given_url else "")
    return Endpoint(
        **vars(address),
        name=name,
        provider=provider or "compatible",
        model=model,
        max_tokens=int(limit) if limited else None,
    )
