"""Serving the notebooks as one app."""

import os
import re
import socket
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import marimo
import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..core.errors import AnchorlabError
from . import site
from .views import page
from .views.explorer import script

LOOPBACK = "127.0.0.1"
_USUAL_PORT = 2718
_LOCAL_NAMES = (LOOPBACK, "localhost", "::1")


def serve(
    shown: site.Site,
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    token: str | None = None,
    show_token: bool = False,
    open_browser: bool = False,
    first_page: str = "",
    first_study: str | None = None,
) -> None:
    if shown.folder.is_file():
        raise AnchorlabError(f"{shown.folder} is a file; the app opens a study or a folder of studies")
    if not re.fullmatch(r"(/[\w.~-]+)*", shown.base_url):
        raise AnchorlabError(f"the base URL must be a path such as /anchors, not {shown.base_url!r}")
    listener = _listen(host, port)
    site.set_current(shown)
    app = _build(shown, token)
    Thread(target=script, daemon=True).start()  # takes a second, which the first visitor need not wait for

    path = page.url(first_page, first_study, **({"access_token": token} if token and show_token else {}))
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}{path}"
    print(f"\nThe app is at {address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
    if open_browser:
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)).run([listener])


def _build(shown: site.Site, token: str | None) -> ASGIApp:
    os.environ["MARIMO_SERVER_SKIP_UPDATE_CHECK"] = "1"
    builder = marimo.create_asgi_app(
        quiet=True, token=token, html_head=f"<style>{page.static('page.css')}</style>"
    )
    for path in page.pages():
        notebook = Path(__file__).parent / "notebooks" / f"{path or 'home'}.py"
        if notebook.exists():
            builder = builder.with_app(path=f"{shown.base_url}/{path}".rstrip("/"), root=str(notebook))
    return builder.build() if shown.read_only else _only_local(builder.build())


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, _USUAL_PORT if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(host, 0)
        raise AnchorlabError(f"cannot listen on {host}, port {port}: {error}") from error


def _only_local(app: ASGIApp) -> ASGIApp:
    """Any web page can send requests to a loopback port, and this app runs models and writes files."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            own = f"http://{headers.get('host', '')}"
            if urlsplit(own).hostname not in _LOCAL_NAMES or headers.get("origin", own) != own:
                refusal = PlainTextResponse("This app answers only its own pages, on localhost.", 403)
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded
