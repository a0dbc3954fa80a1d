"""Asking math-verify, which runs in one shared process that dies at a deadline."""

import atexit
import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import cache
from importlib.metadata import version
from math import log
from pathlib import Path
from threading import Lock
from typing import Any

from ..core.errors import AnchorlabError
from ..core.memo import Memo, memo_key
from .normal_form import Form

DEADLINE_SECONDS = 5.0
# Raise this when the worker's replies change, so that stored ones are not reused.
_REVISION = 1
CLOSE = 1e-5  # how far apart the sizes in the fingerprints of equal answers may be

Fingerprint = list[tuple[int, float]]  # the sign and log of size of each value in an answer


class MathTimeout(Exception):
    """The worker ran out of time or memory. That says nothing about the answers."""


class _Worker:
    # Not multiprocessing: its spawn reruns a script that has no __main__ guard, and fork is unsafe
    # once torch or a web server has threads.
    def __init__(self) -> None:
        self._lock = Lock()
        self._process: subprocess.Popen[str] | None = None
        self._lifeline = ExitStack()

    def ask(self, seconds: float, task: str, *arguments: str) -> Any:
        with self._lock:
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                reply = self._exchange(json.dumps([seconds, task, arguments]) + "\n")
            except BaseException:  # after Ctrl-C the unread reply would answer the next request
                self.stop()
                raise
            if not reply:
                self.stop()
                raise MathTimeout
            return json.loads(reply)

    def _start(self) -> None:
        self.stop()
        theirs, ours = os.pipe()
        self._lifeline.callback(os.close, ours)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("math_worker.py")), str(theirs)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                pass_fds=[theirs] if sys.platform == "linux" else [],
                env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"},
            )
        finally:
            os.close(theirs)
        if not self._exchange(""):
            raise AnchorlabError(f'math-verify did not start: try {sys.executable} -c "import math_verify"')

    def _exchange(self, request: str) -> str:
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(request)
            self._process.stdin.flush()
        return self._process.stdout.readline()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()
        self._lifeline.close()


@cache
def _worker(pid: int) -> _Worker:
    """Keyed by process, so that a forked child never shares its parent's pipes."""
    worker = _Worker()
    atexit.register(lambda: worker.stop() if os.getpid() == pid else None)
    return worker


_worker(os.getpid())  # made at import, so that two threads cannot each make one


@cache
def _version() -> str:
    return f"math-verify {version('math-verify')}"


class MathCheck:
    """For one job: it remembers a timeout so as to wait only once, but never stores one."""

    def __init__(self, memo: Memo | None = None, seconds: float = DEADLINE_SECONDS) -> None:
        self._memo, self._seconds = memo, seconds
        self._replies: dict[tuple[str, ...], Any] = {}
        self._profiles: dict[str, dict[str, Any]] = {}

    def same(self, gold: Form, answer: Form) -> bool | None:
        """None if either does not parse."""
        first, second = self._profile(gold), self._profile(answer)
        if not (first["parsed"] and second["parsed"]):
            return None
        # Besides saving time, this overrules math-verify's rounding, which equates all tiny numbers.
        if _apart(first["prints"], second["prints"]):
            return False
        return bool(self._ask("verify", _latex(gold), _latex(answer)))

    def needs_proof(self, first: Form, second: Form) -> bool:
        """Whether both parse and one has no fingerprint, so that only SymPy can tell them apart."""
        profiles = self._profile(first), self._profile(second)
        return all(p["parsed"] for p in profiles) and not all(p["prints"] for p in profiles)

    def fingerprints(self, form: Form) -> list[Fingerprint] | None:
        """None if it does not parse."""
        profile = self._profile(form)
        return profile["prints"] if profile["parsed"] else None

    def unparsed(self, form: Form) -> bool:
        """Whether math-verify has been shown this answer, and could not read it."""
        return not self._profiles.get(form.text, {}).get("parsed", True)

    def timed_out(self, form: Form) -> bool:
        """Whether reading this answer alone has run past the deadline."""
        return form.kind == "math" and self._replies.get(("profile", _latex(form)), True) is None

    def _profile(self, form: Form) -> dict[str, Any]:
        if form.text not in self._profiles:
            self._profiles[form.text] = self._new_profile(form)
        return self._profiles[form.text]

    def _new_profile(self, form: Form) -> dict[str, Any]:
        if form.quantity is None or "percent" in form.quantity.unit:
            return self._ask("profile", _latex(form))
        return {"parsed": True, "prints": [[sign_and_size(form.quantity.value)]]}

    def _ask(self, *request: str) -> Any:
        if request not in self._replies:

            def compute() -> Any:
                return _worker(os.getpid()).ask(self._seconds, *request)

            key = memo_key("equivalence", _version(), request=request, revision=_REVISION)
            try:
                self._replies[request] = self._memo.recall(key, compute) if self._memo else compute()
            except MathTimeout:
                self._replies[request] = None
        if self._replies[request] is None:
            raise MathTimeout
        return self._replies[request]


def sign_and_size(value: Fraction) -> tuple[int, float]:
    top, bottom = value.as_integer_ratio()
    return (1 if top > 0 else -1, log(abs(top)) - log(bottom)) if top else (0, 0.0)


def _latex(form: Form) -> str:
    if form.quantity is None:
        return _cased(_primed(form.text)).replace("%", r"\%").replace("$", "")
    value, unit, places = form.quantity
    number = f"{float(value):.{places}f}" if 6 <= places <= 17 else str(value)
    return (f"{form.name} = " if form.name else "") + number + (r"\%" if "percent" in unit else "")


def _primed(latex: str) -> str:
    """math-verify drops the prime of A', which negates it or names another variable."""
    return re.sub(r"(?<![A-Za-z])([A-Za-z])'(?!['(])", r"\\text{prime\1}", latex)


def _cased(latex: str) -> str:
    """math-verify ignores the case of variables, so an R that stands beside an r gets another name."""
    tokens = re.split(r"(\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|[a-zA-Z]{3,}|[a-zA-Z])", latex)
    doubled = {
        token for token in tokens[1::2] if len(token) == 1 and token.isupper() and token.lower() in tokens
    }
    return "".join(rf"\text{{capital{token}}}" if token in doubled else token for token in tokens)


def _apart(first: list[Fingerprint], second: list[Fingerprint]) -> bool:
    def within(these: Fingerprint, those: Fingerprint) -> bool:
        return all(any(s == t and abs(x - y) < CLOSE for t, y in those) for s, x in these)

    return bool(first and second) and not any(within(a, b) and within(b, a) for a in first for b in second)
