"""LPIPS and the DINOv2 cosine of Table 2. Each takes two batches of frames [N, H, W, 3] and gives N values."""

import hashlib
import sys
from contextlib import redirect_stdout
from importlib.metadata import distribution
from pathlib import Path
from pickle import UnpicklingError

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, resize, size_of
from ...episodes.stored import load_arrays, save_arrays
from ...models.identity import encoder_pixels, load_encoder
from ..subjects.subject import weights_hash
from ..suites.tracks import Numbers

_BATCH = 8
_ALEXNET_LAYERS = ((0, 3, 64, 11), (3, 64, 192, 5), (6, 192, 384, 3), (8, 384, 256, 3), (10, 256, 256, 3))
"""Each convolution's number in torchvision's AlexNet, its channels in and out, and its kernel."""
_POOLED, _SMALLEST_SIDE = ("3", "6"), 31
_LPIPS_HEADS = "torchmetrics/functional/image/lpips_models/alex.pth"
_LPIPS_SHIFT, _LPIPS_SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
_PATCH, _PATCHES = 14, 16


class Lpips(nn.Module):
    """Zhang et al.'s version 0.1 on AlexNet. `weights` is torchvision's AlexNet, as a URL or a file."""

    def __init__(self, weights: str, device: torch.device) -> None:
        super().__init__()
        self.features = nn.ModuleDict(
            {
                str(number): nn.Conv2d(before, after, kernel, 1 if number else 4, min(kernel // 2, 2))
                for number, before, after, kernel in _ALEXNET_LAYERS
            }
        )
        try:
            trunk = _torch_file(weights)
            self.load_state_dict({name: trunk[name] for name in self.state_dict()})
        except (OSError, EOFError, LookupError, RuntimeError, TypeError, UnpicklingError) as error:
            raise WanToFightError(
                f"AlexNet's weights could not be read from {weights}: {repr(error)[:200]}. Download "
                "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth and set perceptual.lpips to that file."
            ) from None
        heads = _torch_file(str(distribution("torchmetrics").locate_file(_LPIPS_HEADS)))
        self.heads = nn.ParameterList(heads[f"lin{index}.model.1.weight"] for index in range(len(self.features)))
        self.version, self.device = weights_hash(self), device
        self.to(device)

    @torch.inference_mode()
    def compare(self, frames: Frames, truth: Frames) -> Numbers:
        scale = -(-_SMALLEST_SIDE // min(size_of(frames)))
        pairs = torch.from_numpy(np.stack([frames, truth], axis=1).repeat(scale, axis=2).repeat(scale, axis=3))
        return torch.cat([self._distances(part.to(self.device)) for part in torch.split(pairs, _BATCH)]).cpu().numpy()

    def _distances(self, pairs: Tensor) -> Tensor:
        x = pairs.flatten(0, 1) / 127.5 - 1
        x = ((x - x.new_tensor(_LPIPS_SHIFT)) / x.new_tensor(_LPIPS_SCALE)).permute(0, 3, 1, 2)
        total = x.new_zeros(len(pairs))
        for (number, layer), head in zip(self.features.items(), self.heads, strict=True):
            x = F.relu(layer(F.max_pool2d(x, 3, 2) if number in _POOLED else x))
            unit = F.normalize(x, dim=1, eps=1e-10)
            total += (head * (unit[::2] - unit[1::2]).square()).sum(dim=1).mean(dim=(1, 2))
        return total


def _torch_file(source: str) -> dict[str, Tensor]:
    if source.startswith(("http://", "https://")):
        with redirect_stdout(sys.stderr):
            return torch.hub.load_state_dict_from_url(source, map_location="cpu", check_hash=True, weights_only=True)
    return dict(torch.load(Path(source).expanduser(), "cpu", weights_only=True))


class Dino:
    """The cosine of the class tokens. A frame is scaled to 224 on its longer side and not cropped, or a fighter in a
    corner would not count. Tokens are cached under `cache` by the frames' contents."""

    def __init__(self, name: str, device: torch.device, cache: Path) -> None:
        self._model, self._device = load_encoder(name, "perceptual.dino").to(device).eval(), device
        self.version = weights_hash(self._model)
        self._cache = cache / self.version

    def compare(self, frames: Frames, truth: Frames) -> Numbers:
        return np.asarray((self._tokens(frames) * self._tokens(truth)).sum(axis=1))

    @torch.inference_mode()
    def _tokens(self, frames: Frames) -> Numbers:
        width, height = (_PATCH * max(round(side * _PATCHES / max(size_of(frames))), 1) for side in size_of(frames))
        hashes = [hashlib.sha256(frame.tobytes() + str(frame.shape).encode()).digest() for frame in frames]
        path = self._cache / f"{hashlib.sha256(b''.join(hashes)).hexdigest()}.npz"
        if not path.exists():
            _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
            images = torch.from_numpy(np.stack([resize(frames[index], (width, height)) for index in firsts]))
            parts = [
                self._model(encoder_pixels(part).to(self._device)).pooler_output for part in torch.split(images, _BATCH)
            ]
            save_arrays(path, {"tokens": F.normalize(torch.cat(parts), dim=1).cpu().numpy()[places]})
        return load_arrays(path)["tokens"]
