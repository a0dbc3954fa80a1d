"""What stands between a request and the notebooks."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")
_LOGIN = "/auth/login"


def only_own_pages(app: ASGIApp, *, only_local: bool) -> ASGIApp:
    """Any web page can send requests to a loopback port, and marimo answers every origin."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = urlsplit(f"//{headers.get('host', '')}")
            foreign = "origin" in headers and urlsplit(headers["origin"]).netloc != host.netloc
            if foreign or (only_local and host.hostname not in _LOCAL_NAMES):
                refusal = PlainTextResponse("This app answers only its own pages.", 403)
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def one_login(app: ASGIApp, base_url: str, pages: Collection[str]) -> ASGIApp:
    """Makes the home page's login serve every page.

    marimo keeps one signed cookie per notebook, and sends visitors without it to the server's root, which
    a proxy may not forward.
    """

    def cookie_name(page: str) -> str:
        return "_".join(filter(None, ["session", *base_url.split("/"), page]))

    async def corrected(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and (login := HTTPConnection(scope).cookies.get(cookie_name(""))):
            MutableHeaders(scope=scope)["cookie"] = "; ".join(
                f"{cookie_name(page)}={login}" for page in pages
            )

        async def relay(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location", "").startswith(_LOGIN):
                    headers["location"] = base_url + headers["location"]
            await send(message)

        await app(scope, receive, relay)

    return corrected
