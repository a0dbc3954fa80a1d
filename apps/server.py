"""Serving the notebooks as one app."""

import os
import re
import socket
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NoReturn

import marimo
import uvicorn
from starlette.types import ASGIApp

from ..core.agents import forbid_tasks
from ..core.errors import AnchorlabError
from . import jobs, site
from .assets import with_assets
from .first_look import warm_up, with_first_look
from .guards import one_login, only_own_pages
from .views import page

LOOPBACK = "127.0.0.1"
_USUAL_PORT = 2718
# marimo copies a sheet of this title into each control.
_CONTROLS = f"<style title='marimo-custom'>{page.static('controls.css')}</style>"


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
) -> NoReturn:
    if shown.folder.is_file():
        raise AnchorlabError(f"{shown.folder} is a file; the app opens a study or a folder of studies")
    if not re.fullmatch(r"(/[\w.~-]+)*", shown.base_url):
        raise AnchorlabError(f"the base URL must be a path such as /anchors, not {shown.base_url!r}")
    if shown.read_only:
        forbid_tasks()
    listener = _listen(host, port)
    site.set_current(shown)
    jobs.hear_warnings()
    app = _build(shown, token)
    Thread(target=warm_up, daemon=True).start()

    path = page.url(first_page, first_study, **({"access_token": token} if token and show_token else {}))
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}{path}"
    print(f"\nThe app is at {address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
    if open_browser:
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)).run([listener])
    for what in jobs.unsaved(patience=5):
        print(f"Not saved, as a job was still writing to its study: {what}.", file=sys.stderr)
    # Python would wait forever for the threads of marimo's sessions. No write is ever left half done.
    sys.stdout.flush()
    os._exit(0)


def _build(shown: site.Site, token: str | None) -> ASGIApp:
    os.environ["MARIMO_SERVER_SKIP_UPDATE_CHECK"] = "1"
    builder = marimo.create_asgi_app(
        asset_url=shown.base_url,  # one address for all pages, so that the browser fetches them once
        quiet=True,
        token=token,
        html_head=f"<style>{page.static('page.css')}{page.static('finding.css')}</style>" + _CONTROLS,
    )
    for path in page.pages():
        notebook = Path(__file__).parent / "notebooks" / f"{path or 'home'}.py"
        builder = builder.with_app(path=f"{shown.base_url}/{path}".rstrip("/"), root=str(notebook))
    app = one_login(builder.build(), shown.base_url, page.pages())
    return only_own_pages(
        with_assets(with_first_look(app, shown.base_url), shown.base_url), only_local=not shown.read_only
    )


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, _USUAL_PORT if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(host, 0)
        raise AnchorlabError(f"cannot listen on {host}, port {port}: {error}") from error
