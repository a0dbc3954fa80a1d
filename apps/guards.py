"""What stands between a request and the notebooks."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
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


def login_under(base_url: str, app: ASGIApp) -> ASGIApp:
    """marimo sends visitors without a token to the server's root, which a proxy may not forward."""

    async def corrected(scope: Scope, receive: Receive, send: Send) -> None:
        async def relay(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location", "").startswith(_LOGIN):
                    headers["location"] = base_url + headers["location"]
            await send(message)

        await app(scope, receive, relay)

    return corrected
