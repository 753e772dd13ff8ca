"""The blocks' large matrix products in 8-bit floats, for GPUs that have them: Hopper, Ada and later."""

import torch
from torch import Tensor, nn

from ...episodes.errors import WanToFightError
from ..transformer import Transformer, is_control

_FP8 = torch.float8_e4m3fn
_LARGEST = torch.finfo(_FP8).max


def _scaled(x: Tensor) -> tuple[Tensor, Tensor]:
    """One scale for the whole tensor, which puts its largest value at the type's."""
    scale = x.abs().amax().float().clamp_min(1e-12) / _LARGEST
    return (x.float() / scale).clamp(-_LARGEST, _LARGEST).to(_FP8), scale


class Fp8Linear(nn.Module):
    weight: Tensor
    scale: Tensor

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        for name, tensor in zip(("weight", "scale"), _scaled(linear.weight.detach()), strict=True):
            self.register_buffer(name, tensor)
        self.bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        rows, scale = _scaled(x.flatten(0, -2))
        product = torch._scaled_mm(rows, self.weight.T, scale, self.scale, out_dtype=x.dtype, use_fast_accum=x.is_cuda)
        return (product + self.bias).view(*x.shape[:-1], -1)


def quantise(transformer: Transformer) -> None:
    """In place. The control modules, the embeddings and the head keep their precision."""
    device, config = transformer.head_modulation.device, transformer.config
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 9):
        raise WanToFightError(f"{torch.cuda.get_device_name(device)} has no FP8. Leave that option out.")
    if config.width % 16 or config.feed_forward % 16:
        raise WanToFightError("FP8 needs widths that are multiples of 16, and this engine's are not.")
    for name, module in list(transformer.named_modules()):
        if isinstance(module, nn.Linear) and name.startswith("blocks.") and not is_control(name):
            transformer.set_submodule(name, Fp8Linear(module))
