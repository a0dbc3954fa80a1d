"""marimo's scripts and styles, from memory.

A first visit fetches some 240 of them. marimo compresses each anew for every request, at the highest level,
which takes longer than all that a page computes.
"""

import gzip
import mimetypes
from functools import cache
from importlib.resources import files
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

_FOLDER = Path(str(files("marimo") / "_static" / "assets"))
_TEXT = {".js": "text/javascript", ".css": "text/css"}
_FOR_GOOD = {
    "cache-control": "public, max-age=31536000, immutable",
    "vary": "accept-encoding",
}  # names are hashes


def with_assets(app: ASGIApp, base_url: str) -> ASGIApp:
    """They are the library's own files, which marimo too serves without a login. It answers for all else."""
    known = {f"{base_url}/assets/{file.name}": file for file in _FOLDER.glob("*-*.*")}

    async def served(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "GET" or not (file := known.get(scope["path"])):
            return await app(scope, receive, send)
        packed = file.suffix in _TEXT and "gzip" in Headers(scope=scope).get("accept-encoding", "")
        kind = _TEXT.get(file.suffix) or mimetypes.guess_type(file.name)[0]
        headers = _FOR_GOOD | ({"content-encoding": "gzip"} if packed else {})
        return await Response(_content(file, packed), headers=headers, media_type=kind)(scope, receive, send)

    return served


@cache
def _content(file: Path, packed: bool) -> bytes:
    return gzip.compress(file.read_bytes(), 1) if packed else file.read_bytes()
