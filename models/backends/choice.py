"""Opens the backend that the caller names, and says what `auto` means."""

from typing import get_args

from ...episodes.errors import WanToFightError
from ..bundle import Bundle
from ..config import BackendName
from .interface import Backend


def open_backend(bundle: Bundle, name: BackendName = "auto", device: str | None = None, fp8: bool = False) -> Backend:
    """`auto` is ONNX Runtime for a small engine, unless FP8 or a device other than the CPU is asked for."""
    if name not in get_args(BackendName):
        raise WanToFightError(f"There is no backend {name!r}. Choose from: {', '.join(get_args(BackendName))}.")
    needs_torch = fp8 or str(device or "cpu") != "cpu"
    if name == "onnx" and (needs_torch or not bundle.is_small):
        raise WanToFightError("The onnx backend is for a small engine on the CPU, without FP8. Use the torch backend.")
    try:
        if name in ("auto", "onnx") and not needs_torch and bundle.is_small:
            from .onnx_runtime import OnnxBackend

            return OnnxBackend(bundle)
        from .pytorch import TorchBackend
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "onnx", "onnxscript"):
            raise
        raise WanToFightError(
            f"This needs {error.name}, which is not installed. Run `pip install .` in the checkout. A small engine "
            "plays without it on the onnx backend, once `wantofight export` has given it its graphs."
        ) from None
    return TorchBackend.load(bundle, device, name == "fast", fp8)
