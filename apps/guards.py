"""What stands between a request and the notebooks."""

import re
from collections.abc import Collection
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")
_LOGIN = "/auth/login"
_WANTED = "anchorlab_wanted"  # the cookie that holds the address to return to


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
    """Makes a login on any page serve them all, and lead back to the page that asked for it.

    marimo keeps one signed cookie per notebook, sends visitors without it to the server's root, which a proxy
    may not forward, and forgets in its form where they came from.
    """
    home, paths = base_url or "/", {f"{base_url}/{page}".rstrip("/") + "/" for page in pages}
    login, *others = (
        "_".join(filter(None, ["session", *base_url.split("/"), page])) for page in ["", *pages]
    )

    def shared(cookie: str) -> str:
        name, _, rest = cookie.partition("=")
        return f"{login}={re.sub('; path=[^;]*', f'; path={home}', rest)}" if name in others else cookie

    async def corrected(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        cookies, asked = (
            HTTPConnection(scope).cookies,
            f"{scope['path']}?{scope['query_string'].decode('latin-1')}",
        )
        if login in cookies:
            MutableHeaders(scope=scope)["cookie"] = "; ".join(f"{name}={cookies[login]}" for name in others)

        async def relay(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                sent = [shared(cookie) for cookie in headers.getlist("set-cookie")]
                if headers.get("location", "").startswith(_LOGIN):
                    headers["location"] = base_url + _LOGIN
                    sent += [
                        f"{_WANTED}={quote(asked, '')}; path={home}; Max-Age=3600; httponly; samesite=lax"
                    ]
                elif asked.startswith(base_url + _LOGIN) and "location" in headers:
                    path, _, query = unquote(cookies.get(_WANTED, "")).partition("?")
                    query = quote(query, "=&%+")
                    headers["location"] = f"{path}?{query}".rstrip("?") if path in paths else f"{base_url}/"
                del headers["set-cookie"]
                for cookie in sent:
                    headers.append("set-cookie", cookie)
            await send(message)

        return await app(scope, receive, relay)

    return corrected
