"""One HTTP exchange with a completions server, streamed if it will have no other.

This posts JSON itself. The OpenAI SDK would add the environment's account headers, and it walks every
token of every prompt in Python.
"""

import json
import math
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from ...address import Address
from .replies import Failure, Reply, read_reply

Body = dict[str, Any]

_CONNECT_SECONDS = 15
_PAGE_SECONDS = 10


@dataclass
class Streaming:
    """What a server has demanded so far. It outlives a connection."""

    least: float = math.inf  # calls for at least so many tokens are streamed
    form: Body = field(default_factory=lambda: {"stream": True, "stream_options": {"include_usage": True}})


class Connection:
    def __init__(self, address: Address, streaming: Streaming) -> None:
        self._address, self._streaming = address, streaming

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        # Not aiohttp's `trust_env`, which would also send the passwords in ~/.netrc.
        url = urlsplit(self._address.url)
        direct = url.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.netloc)
        self._session = aiohttp.ClientSession(
            headers=self._address.headers(),
            proxy=None if direct else getproxies().get(url.scheme),
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        )
        async with self._session:
            yield

    async def complete(self, body: Body) -> Reply:
        """A call is streamed once a refusal of one as long has spoken of streaming."""
        streaming = self._streaming
        if body["max_tokens"] < streaming.least:
            try:
                return await self._post(body)
            except Failure as failure:
                if not (failure.is_of_request and re.search(r"\bstream", str(failure), re.IGNORECASE)):
                    raise
                streaming.least = min(streaming.least, body["max_tokens"])
        form = streaming.form
        try:
            return await self._post(body | form)
        except Failure as failure:
            if not (failure.is_of_request and "stream_options" in form and "stream_options" in str(failure)):
                raise
        streaming.form = {"stream": True}
        return await self._post(body | streaming.form)

    async def page(self, url: str) -> Any:
        """JSON from the same server, or None: no server need have any page."""
        timeout = aiohttp.ClientTimeout(total=_PAGE_SECONDS)
        with suppress(aiohttp.ClientError, OSError, ValueError):
            async with self._session.get(
                url, params=self._address.query, allow_redirects=False, timeout=timeout
            ) as response:
                return json.loads(await response.read()) if response.status == 200 else None
        return None

    async def _post(self, body: Body) -> Reply:
        try:
            async with self._session.post(
                f"{self._address.url}/completions",
                json=body,
                params=self._address.query,
                allow_redirects=False,  # the user named this address and no other
            ) as response:
                content = await response.read()
        # aiohttp's own messages quote the URL with its query, which may hold a key.
        except aiohttp.ClientSSLError:
            raise Failure("refused", "no secure connection: check its certificate, or use http://") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise Failure("unreachable", "no connection") from None
        except (aiohttp.ClientError, OSError):
            raise Failure("broken", "the connection was dropped") from None
        return read_reply(response.status, content, response.headers.get("Retry-After"))
