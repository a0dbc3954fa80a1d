"""Vega as one script, so that charts need no network. This module imports nothing slow."""

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

_BUNDLE = """
import sys, vl_convert
sys.stdout.buffer.write(vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").encode())
"""


@cache
def bundle() -> Future[bytes]:
    """Bundling takes two seconds and holds the interpreter, so another process does it while we start."""
    return ThreadPoolExecutor(1).submit(subprocess.check_output, [sys.executable, "-P", "-c", _BUNDLE])
