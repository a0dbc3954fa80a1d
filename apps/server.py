"""Serving the notebooks as one app, to this machine's own browser."""

import os
import socket
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..core.errors import AnchorlabError

FOLDER_VARIABLE = "ANCHORLAB_STUDIES"
PAGES = {"/": "explorer", "/corpus": "corpus", "/audit": "audit", "/attention": "attention"}
_USUAL_PORT = 2718
_LOCAL = ("127.0.0.1", "localhost", "::1")


def serve_app(folder: Path, port: int | None, *, open_browser: bool, cache: str | None, query: str = "") -> None:
    if folder.expanduser().is_file():
        raise AnchorlabError(f"{folder} is a file; the app opens a study or a folder of studies")
    listener = _listen(port)
    # Notebooks take no arguments, and run in threads of this process.
    os.environ[FOLDER_VARIABLE] = str(folder.expanduser().absolute())
    os.environ["MARIMO_SKIP_UPDATE_CHECK"] = "1"
    if cache:
        os.environ["ANCHORLAB_CACHE"] = cache

    import marimo
    import uvicorn

    pages = marimo.create_asgi_app(quiet=True)
    for path, name in PAGES.items():
        if (notebook := Path(__file__).parent / "notebooks" / f"{name}.py").exists():
            pages = pages.with_app(path=path.rstrip("/"), root=str(notebook))
    server = uvicorn.Server(uvicorn.Config(_only_local(pages.build()), log_level="error", timeout_graceful_shutdown=2))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/{query}"
    print(f"\nThe app is at {address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
    if open_browser:
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        raise AnchorlabError(f"cannot listen on port {port}: {error}") from error


def _only_local(app: ASGIApp) -> ASGIApp:
    """Any web page can send requests to a loopback port, and this app runs models and writes files."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            if urlsplit(f"//{host}").hostname not in _LOCAL or headers.get("origin", f"http://{host}") != f"http://{host}":
                return await PlainTextResponse("This app answers only its own pages on localhost.", 403)(scope, receive, send)
        return await app(scope, receive, send)

    return guarded
