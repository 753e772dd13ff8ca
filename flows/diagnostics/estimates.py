"""Rough memory and disk for a set of parameters, from the networks' shapes. They are not measurements."""

import math
import os

import torch
from torch import nn

from ...episodes.keys import FPS, clip_chunks
from ...evaluation.benchmarks.chunks import Shape
from ...models.config import CACHED_CHUNKS, CHUNK_LATENTS, TIME_STRIDE
from ...models.layout import bidirectional, paired
from ...training.config import TrainConfig
from ..workspace.params import Params

_ENCODERS = {"clip": 1280, "dino": 384}
"""The widths of ViT-H/14 and DINOv2-small. A portrait has 257 tokens in each."""
_TRAINED_BYTES = 16
"""For each parameter: itself, its gradient and AdamW's two moments."""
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
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _parameters(params: Params) -> int:
    with torch.device("meta"):
        model: nn.Module = shape_of(params).new_transformer()
    return sum(parameter.numel() for parameter in model.parameters())


def training_bytes(params: Params, processes: int) -> dict[str, float]:
    """For each of that many processes."""
    model, cluster, weights = params.transformer, params.cluster, _parameters(params) / processes
    number = 2 if cluster.precision == "bfloat16" else 4

    def clips(config: TrainConfig) -> int:
        return cluster.micro_batch or math.ceil(config.batch / processes)

    def activations(config: TrainConfig, twice: bool) -> float:
        latents = len((paired if twice else bidirectional)(clip_chunks(config.frames)).times)
        tokens = clips(config) * latents * math.prod(params.codec_model.cells(params.game.size, model.patch))
        block = 48 * model.width + 3 * model.feed_forward
        return tokens * number * (3 * model.width * model.blocks + block if cluster.recompute else block * model.blocks)

    codec, decoder = params.codec_model, params.decoder
    pixels = clips(decoder) * decoder.frames * math.prod(params.game.size)
    stages = {
        "bidirectional": _TRAINED_BYTES * weights + activations(params.bidirectional, False),
        "causal": _TRAINED_BYTES * weights + activations(params.causal, params.causal.paired),
        # Student and critic, one of which has gradients at a time, and the teacher.
        "distill": 2 * _TRAINED_BYTES * weights + activations(params.distill, True),
        "decoder": pixels * number * (60 if codec.kind != "wan" else 100 * codec.decoder_hidden * decoder.keep),
    }
    return {name: size + _RUNTIME_BYTES for name, size in stages.items()}


def play_bytes(params: Params, device: torch.device) -> float:
    """The weights, and the cache with the fast path's copy and a snapshot's."""
    model = params.transformer
    tokens = (
        (2 * CACHED_CHUNKS + 2) * CHUNK_LATENTS * math.prod(params.codec_model.cells(params.game.size, model.patch))
    )
    number = 2 if device.type == "cuda" and model.backbone == "wan" else 4
    return number * (_parameters(params) + 2 * model.blocks * tokens * model.width) + _RUNTIME_BYTES


def disk_bytes(params: Params) -> dict[str, float]:
    frames = 60 * FPS * (params.recordings.minutes + sum(params.playback.minutes.values()))
    weights = _parameters(params)
    return {
        "episodes": frames * 3 * math.prod(params.game.size) * _STORED_SHARE,
        "latents": frames
        / TIME_STRIDE
        * 2
        * params.codec_model.channels
        * math.prod(params.codec_model.cells(params.game.size)),
        # Four networks' checkpoints, of which two are written again beside the old; five outputs.
        "weights": weights * (6 * 12 + 5 * 4),
        "downloads": _WAN_DOWNLOAD_BYTES * (params.transformer.backbone == "wan"),
    }
