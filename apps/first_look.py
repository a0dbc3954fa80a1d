"""The Trace page's finding, sent with the page itself.

A browser takes seconds to load and start marimo. Meanwhile the visitor reads the finding, and the server
computes the rest of what the page opens with.
"""

import re
from contextlib import suppress
from importlib import import_module
from threading import Lock, Thread

from anyio import to_thread
from starlette.datastructures import MutableHeaders, QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.errors import AnchorlabError
from . import site
from .opened import Opened
from .views import explorer, page, trace_data
from .views.finding import finding, finding_card
from .views.settings import View
from .views.trace_charts import specs

# marimo's pictures for a lost connection, and fonts that the page does not open with.
_UNNEEDED = re.compile(rb'<link rel="preload" href="[^"]*/(gradient|noise|Lora|FiraMono)-[^>]*>')
_END = b"</body>"
_computing = Lock()


def warm_up() -> None:
    """What no study changes, and then the study that the page opens on if it is given none."""
    import_module(".notebooks.trace", __package__)
    specs()
    explorer.script()
    _first_look(QueryParams())


def with_first_look(app: ASGIApp, base_url: str) -> ASGIApp:
    """It adds only to a page that marimo has agreed to serve, so a token guards the finding too."""

    async def served(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "GET" or scope["path"] != f"{base_url}/trace/":
            return await app(scope, receive, send)
        parts: list[bytes] | None = None

        async def relay(message: Message) -> None:
            nonlocal parts
            if message["type"] == "http.response.start" and message["status"] == 200:
                parts = []
                del MutableHeaders(scope=message)["content-length"]
            if parts is None or message["type"] != "http.response.body":
                return await send(message)
            parts.append(message.get("body", b""))
            if not message.get("more_body"):
                start, end, rest = _UNNEEDED.sub(b"", b"".join(parts)).rpartition(_END)
                await send({**message, "body": start, "more_body": True})  # so that the scripts start loading
                look = await to_thread.run_sync(_first_look, QueryParams(scope["query_string"]))
                await send({**message, "body": look.encode(errors="replace") + end + rest})

        return await app(scope, receive, relay)

    return served


def _first_look(query: QueryParams) -> str:
    """Nothing where the address has settings, under which the finding may be another."""
    if any(name in query for name in View.__annotations__):
        return ""
    with suppress(AnchorlabError):  # the page says what is wrong
        shown = site.current()
        opened = shown.open(query.get("study") or next(iter(shown.names()), ""))
        card = finding_card(finding(opened, View()), None)
        Thread(target=_prepare, args=[opened], daemon=True).start()
        return f'<div class="al-first-look">{card}</div><script>{page.static("first_look.js")}</script>'
    return ""


def _prepare(opened: Opened) -> None:
    with _computing, suppress(AnchorlabError):
        trace_data.scores(opened, View(), more=False)
        trace_data.transcript(opened)
        site.current().entries()
