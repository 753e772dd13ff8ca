"""The strides, and the settings and names that all the networks share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from ..episodes.keys import CHUNK_FRAMES
from ..episodes.stored import Config, file_hash

TIME_STRIDE = 4
SPACE_STRIDE = 8
CHUNK_LATENTS = CHUNK_FRAMES // TIME_STRIDE
CACHED_CHUNKS = 2
KEY_WINDOW = 3
TEXT_TOKENS = 512


class IdentityConfig(Config):
    kind: Literal["dino", "clip"] = "dino"
    encoder: str
    grid: Annotated[int, Field(ge=2, le=16)] | None


class PretrainedConfig(Config):
    model: str
    prompt: str


def cell_grid(size: Size, patch: tuple[int, int] = (1, 1)) -> tuple[int, int]:
    """Rows and columns of one latent frame, counted in patches."""
    units = [SPACE_STRIDE * cells for cells in patch]
    if size[0] % units[0] or size[1] % units[1]:
        nearest = "x".join(str(max(round(side / unit), 1) * unit) for side, unit in zip(size, units, strict=True))
        raise WanToFightError(
            f"the codec cannot take {size[0]}x{size[1]}: with its stride of {SPACE_STRIDE} and a patch of "
            f"{list(patch)}, the width must be a multiple of {units[0]} and the height of {units[1]}; try {nearest}"
        )
    return size[1] // units[1], size[0] // units[0]


BackendName = Literal["auto", "onnx", "torch", "fast"]


class EngineConfig(Config):
    backend: Literal["auto", "torch"]


DEVICE_VARIABLE = "WANTOFIGHT_DEVICE"
"""`--device` sets it, so that the processes of a run agree."""
TENSOR_FORMAT = "format_version"
"""The entry in which a safetensors file states its format."""
BUNDLE_FILE = "engine.json"
"""A bundle's header. It is named here so that a machine with no PyTorch can find one."""


def current_name(weight: str) -> str:
    """Of a transformer's stored weight. Before format 8, its first and last layers were not under `tokens`."""
    return f"tokens.{weight}" if weight.startswith(("embed.", "head.")) else weight


def bundle_id(bundle: Path) -> str:
    """The same for every copy of an engine, and for no other: its header holds the hashes of its other files."""
    return file_hash(bundle / BUNDLE_FILE)[:12]


_RENAMED = {"kind": ("small", "blocks"), "backbone": ("small", "scratch")}
"""The values of a codec's and a transformer's fields before format 8, and from it on."""


def renamed(values: Mapping[str, Any], back: bool = False) -> dict[str, Any]:
    """A codec's or a transformer's stored `values` with today's names, or `back` to the old ones."""
    pairs = {field: names[::-1] if back else names for field, names in _RENAMED.items()}
    return {**values, **{field: new for field, (old, new) in pairs.items() if values.get(field) == old}}
