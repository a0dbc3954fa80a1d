"""Fitting a model to the machine: device, dtype and memory."""

import psutil
import torch

from ...errors import AnchorlabError, first_line

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str | None) -> torch.device:
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # a build without CUDA asserts
        raise AnchorlabError(f"cannot use device {name!r}: {first_line(error)}") from error


def choose_dtype(name: str | None, device: torch.device) -> str:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if name is None:
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return "bfloat16" if native else "float32"
    if name not in DTYPES:
        raise AnchorlabError(f"unknown dtype {name!r}: choose from {', '.join(DTYPES)}")
    return name


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held
    return int(psutil.virtual_memory().available)
