"""The process that runs math-verify: one JSON request a line in, one JSON reply a line out.

It is started by path and imports nothing of ours. SymPy can spend forever inside one C call, where
no Python handler or thread runs, so both ways of ending it work below the interpreter.
"""

import faulthandler
import json
import os
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any
from zlib import crc32

START_SECONDS = 120
MAX_BYTES = 4 * 2**30


def bind_to_parent(lifeline: int) -> None:
    """On Linux the kernel ends this process when the parent's end of the pipe closes.

    Elsewhere it ends with its input, or at the deadline of the request it is working on.
    """
    if sys.platform == "linux":
        import fcntl
        import resource

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        if resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))


@lru_cache(maxsize=4096)
def parsed(latex: str) -> Any:
    from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse

    # Only the LaTeX grammar: math-verify's other parser hands text to eval. Its unit stripping is off
    # because it takes the m of "2m" for metres. Without the box "2\sqrt{2}" would read as 2.
    cleaning = LatexNormalizationConfig(
        basic_latex=True, units=False, malformed_operators=True, nits=True, boxed="all"
    )
    found = parse(
        f"\\boxed{{{latex}}}",
        [LatexExtractionConfig(boxed_match_priority=0, normalization_config=cleaning)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )
    return found[0] if found else None


def _at(expression: Any, point: int) -> Any:
    """The value with each variable set to a number drawn from its name."""
    from sympy import Rational

    values = {
        symbol: 1 + Rational(crc32(f"{point}{symbol}".lower().encode()) % 9973, 9973)
        for symbol in expression.free_symbols
    }
    return expression.doit().evalf(30, subs=values)


def _values(expression: Any) -> list[Any]:
    """Numbers that equal expressions share however they are written. Raises if there are none."""
    import sympy
    from math_verify.grader import is_equation, take_first_relation, take_last_relation, unwrap_fcs

    if isinstance(expression, sympy.MatrixBase | sympy.MatrixExpr):
        parts = list(expression.doit())
    elif isinstance(expression, sympy.Interval):
        parts = [expression.start, expression.end]
    elif isinstance(expression, sympy.FiniteSet | sympy.Tuple | sympy.Union):
        parts = list(expression.args)
    elif isinstance(expression, sympy.Expr):
        return [_at(expression, 0)]
    elif is_equation(expression):
        # "|AB| = 10" and "1 + 9 = 10" state the value 10. "2x = 10" and "x + y = 10" do not.
        left = take_first_relation(expression).lhs
        if left.free_symbols and (left.has(sympy.Add) or left.atoms(sympy.Number) - {sympy.S.NegativeOne}):
            raise ValueError("an equation, not a value")
        parts = [take_last_relation(expression).rhs]
    else:
        parts = [unwrap_fcs(expression).as_set()]
    return [value for part in parts for value in _values(part)]


def _shape(relation: Any) -> list[Any]:
    """A number that survives moving terms across a relation and multiplying it through."""
    top = (relation.lhs - relation.rhs).doit().as_numer_denom()[0]
    return [_at(top, 0) / _at(top, 1)]


def _sign_and_size(value: Any) -> tuple[int, float]:
    """The size is a logarithm, which neither overflows nor underflows."""
    import sympy

    # A part with no accurate digit is what remains of an exact cancellation.
    real, imaginary = (0 if getattr(part, "_prec", 0) == 1 else part for part in value.as_real_imag())
    line = sympy.Float(real + imaginary * sympy.Float("0.7548776662"))
    return (0, 0.0) if line.is_zero else (int(sympy.sign(line)), float(sympy.log(abs(line))))


def profile(latex: str) -> dict[str, Any]:
    """Whether it parses, and its fingerprints. Equal answers that have any have one in common."""
    expression = parsed(latex)
    prints = []
    for measure in (_values, _shape):
        with suppress(Exception):  # SymPy raises many kinds, and `verify` can do without
            prints.append([_sign_and_size(value) for value in measure(expression) if not value.is_infinite])
    return {"parsed": expression is not None, "prints": prints}


def verify(gold: str, answer: str) -> bool:
    import math_verify

    return bool(
        math_verify.verify(parsed(gold), parsed(answer), allow_set_relation_comp=True, timeout_seconds=None)
    )


def serve(lifeline: int) -> None:
    faulthandler.dump_traceback_later(START_SECONDS, exit=True)
    bind_to_parent(lifeline)
    replies, sys.stdout = sys.stdout, sys.stderr
    # The first parse builds the grammar's tables, which no request should be timed for.
    verify(r"\frac{x}{2}+\sqrt{2}", "(1,2]")
    reply: Any = "ready"
    while True:
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)
        line = sys.stdin.readline()
        if not line:
            return
        seconds, task, arguments = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)
        reply = profile(*arguments) if task == "profile" else verify(*arguments)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
