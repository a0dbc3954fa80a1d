"""Kernels in C for sampling on a CPU. Where one cannot be built, PyTorch does the same work more slowly.

Each process compiles its own, in about a second, so that they fit the processor and the model's shape, and
so that no machine code is ever loaded from a cache that others can write to.
"""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from ....errors import warn

Kernel = Callable[..., None]  # takes its C function's arguments, less `threads`; it cannot check shapes

# PyTorch has loaded GCC's OpenMP already, so the kernels run on its threads instead of competing with them.
_COMPILE = ["gcc", "-O2", "-march=native", "-fno-strict-aliasing", "-fno-math-errno", "-fopenmp", "-fPIC"]
_UNSUITED = b"this shape is left to PyTorch"


def kernel(name: str, like: Tensor, group: int = 1) -> Kernel | None:
    """For tensors with the device, the dtype and the last dimension of `like`."""
    if not like.is_cpu or like.dtype not in (torch.float32, torch.bfloat16):
        return None
    return _built(name, like.shape[-1], group, like.dtype == torch.bfloat16)


@cache
def _built(name: str, size: int, group: int, bfloat16: bool) -> Kernel | None:
    shape = [f"-DSIZE={size}", f"-DGROUP={group}", f"-DBFLOAT16={bfloat16:d}"]
    source = str(Path(__file__).with_name(f"{name}.c"))
    try:
        with tempfile.TemporaryDirectory() as folder:
            library = str(Path(folder, f"{name}.so"))
            command = [*_COMPILE, *shape, source, "-shared", "-lm", "-o", library]
            subprocess.run(command, check=True, capture_output=True)
            function = ctypes.CDLL(library)[name]
    except (OSError, subprocess.CalledProcessError) as error:
        if _UNSUITED not in (getattr(error, "stderr", None) or b""):
            _say_unbuilt()
        return None
    return lambda *arguments: function(*map(_as_c, arguments), ctypes.c_long(torch.get_num_threads()))


@cache
def _say_unbuilt() -> None:
    warn(
        "The sampler's C kernels could not be built, so it runs at under half speed. Install gcc with OpenMP."
    )


def _as_c(value: Tensor | float | None) -> object:
    if isinstance(value, int):  # first, as asking whether it is a tensor is slow
        return ctypes.c_long(value)
    if isinstance(value, float):
        return ctypes.c_double(value)
    assert value is None or value.is_contiguous()
    return ctypes.c_void_p(None if value is None else value.data_ptr())
