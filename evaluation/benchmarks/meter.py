"""Times work on a device, and reads its peak memory and its matrix rate."""

import gc
import platform
import sys
import time
from collections.abc import Callable

import torch

Row = dict[str, float | str]


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{device.type} ({platform.machine()}, {torch.get_num_threads()} threads)"


def seconds(work: Callable[[], object], device: torch.device) -> float:
    def wait() -> None:
        if device.type != "cpu":
            torch.accelerator.synchronize(device)

    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began


def forget_peak(device: torch.device) -> None:
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)


def peak_gb(device: torch.device) -> float:
    """On CUDA, all that PyTorch has reserved since `forget_peak`. Otherwise the process's peak since it began."""
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device) / 1e9
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if platform.system() == "Darwin" else 1024) / 1e9


def matrix_rate(device: torch.device) -> float:
    """Operations a second in the best of some large products: in bfloat16 on CUDA, and otherwise in float32."""
    side, repeats, dtype = (8192, 20, torch.bfloat16) if device.type == "cuda" else (2048, 1, torch.float32)
    matrix, product = torch.randn(2, side, side, device=device, dtype=dtype)

    def multiply() -> None:
        for _ in range(repeats):
            torch.mm(matrix, matrix, out=product)

    return 2 * side**3 * repeats / min(seconds(multiply, device) for _ in range(3))
