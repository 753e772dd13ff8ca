"""The memory and disk that a set of parameters needs."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import torch
from torch import nn

from ...collectors.game_file import load_native
from ...episodes.errors import WanToFightError
from ...episodes.keys import FPS
from ...evaluation.benchmarks.chunks import Shape
from ...evaluation.benchmarks.memory import Build, step_memory
from ...evaluation.benchmarks.meter import Row, forget_peak
from ...evaluation.benchmarks.steps import RandomClips, RandomFrames, time_step
from ...models.codecs.building import new_codec
from ...models.codecs.config import FighterCodecConfig
from ...models.config import CACHED_CHUNKS, CHUNK_LATENTS, TIME_STRIDE
from ...training.adapters import with_adapters
from ...training.codecs.pruning import shrunk_config
from ...training.codecs.tuning import DecoderTuning
from ...training.config import TrainConfig
from ...training.denoising import Bidirectional, Causal
from ...training.distillation import Distillation
from ...training.objective import Objective
from ...training.strategy import Strategy
from ..workspace.params import Params

Training = TypeVar("Training", bound=TrainConfig)
MakeObjective = Callable[[Build, Strategy], Objective[Any]]
_ENCODERS = {"clip": 1280, "dino": 384}
"""The widths of ViT-H/14 and DINOv2-small. A portrait has 257 tokens in each."""
_RUNTIME_BYTES = 1e9
_STORED_SHARE = 0.06
"""Of raw pixels, what Parquet keeps for a game's art."""
_WAN_DOWNLOAD_BYTES = 33e9


def shape_of(params: Params) -> Shape:
    identity = params.identity
    tokens = 257 if identity.grid is None else identity.grid**2
    return Shape(
        params.game.size,
        params.transformer,
        params.sampler,
        params.codec_model,
        (tokens, _ENCODERS[identity.kind]),
    )


def memory_of(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    # Here, so that the GPU benchmarks do not need it.
    import psutil

    return psutil.virtual_memory().total


def _parameters(params: Params) -> int:
    with torch.device("meta"):
        model: nn.Module = shape_of(params).new_transformer()
    return sum(parameter.numel() for parameter in model.parameters())


def stage_objectives(params: Params, processes: int) -> dict[str, MakeObjective]:
    """Each stage on random data, with the clips that one of that many processes computes at once."""
    shape, clips = shape_of(params), RandomClips(shape_of(params))

    def cut(config: Training) -> Training:
        share = math.ceil(config.batch / processes)
        return config.model_copy(update={"batch": min(params.cluster.micro_batch or share, share)})

    def transformer() -> Any:
        return with_adapters(shape.new_transformer(), params.bidirectional.lora_rank)

    def codec() -> Any:
        return new_codec(params.codec_model, shape.size)

    stages: dict[str, MakeObjective] = {
        "bidirectional": lambda build, strategy: Bidirectional(
            strategy.place(build(transformer)), clips, cut(params.bidirectional), 0
        ),
        "causal": lambda build, strategy: Causal(strategy.place(build(transformer)), clips, cut(params.causal), 0),
        "distill": lambda build, strategy: Distillation(
            build(transformer), clips, cut(params.distill), params.sampler, 0, strategy
        ),
    }
    # Only a grid of blocks can learn from random frames.
    if not isinstance(params.codec_model, FighterCodecConfig):
        stages["decoder"] = lambda build, strategy: DecoderTuning(
            build(pruned), build(codec), RandomFrames(shape), cut(params.decoder), 0, strategy
        )

    def pruned() -> Any:
        return new_codec(shrunk_config(params.codec_model, params.decoder), shape.size)

    return stages


def counted_bytes(params: Params, stage: str, processes: int) -> float:
    """For each of that many processes, by fake tensors."""
    memory = step_memory(stage_objectives(params, processes)[stage], params.cluster)
    return memory.state / processes + memory.activations + _RUNTIME_BYTES


def measured_step(params: Params, stage: str, device: torch.device) -> Row:
    forget_peak(device)
    strategy = Strategy(params.cluster, device)
    try:
        return time_step(stage_objectives(params, 1)[stage](lambda construct: construct(), strategy), strategy)
    except torch.OutOfMemoryError:
        return {"failure": "out of memory"}


def training_bytes(params: Params, processes: int, device: torch.device) -> tuple[dict[str, float], str]:
    """For each process, and how they were found. One process on a GPU is measured, unless it runs out."""
    stages = stage_objectives(params, processes)
    if device.type == "cuda" and processes == 1:
        rows = {name: measured_step(params, name, device) for name in stages}
        if not any("failure" in row for row in rows.values()):
            return {name: 1e9 * float(row["peak_memory_gb"]) for name, row in rows.items()}, "measured"
    return {name: counted_bytes(params, name, processes) for name in stages}, "counted on fake tensors"


def play_bytes(params: Params, device: torch.device) -> float:
    """The weights, and the cache with the fast path's copy and a snapshot's."""
    model = params.transformer
    tokens = (
        (2 * CACHED_CHUNKS + 2) * CHUNK_LATENTS * math.prod(params.codec_model.cells(params.game.size, model.patch))
    )
    number = 2 if device.type == "cuda" and model.is_pretrained else 4
    return number * (_parameters(params) + 2 * model.blocks * tokens * model.width) + _RUNTIME_BYTES


def disk_bytes(params: Params) -> dict[str, float]:
    """Episodes hold the game's own pixels at its own rate. A machine without the game can only count the model's."""
    size, rate = params.game.size, float(FPS)
    with suppress(WanToFightError), load_native(params.game) as game:
        size, rate = game.size, game.info.fps
    frames = 60 * rate * (params.recordings.minutes + sum(params.playback.minutes.values()))
    weights = _parameters(params)
    return {
        "episodes": frames * 3 * math.prod(size) * _STORED_SHARE,
        "latents": frames / TIME_STRIDE * 2 * math.prod(params.codec_model.latent_shape(params.game.size)),
        # Four networks' checkpoints, of which two are written again beside the old; five outputs.
        "weights": weights * (6 * 12 + 5 * 4),
        "downloads": _WAN_DOWNLOAD_BYTES * params.transformer.is_pretrained,
    }
