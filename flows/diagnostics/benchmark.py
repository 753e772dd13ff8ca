"""`bench --profile`: a profile's engine and training steps on random weights, with the checks of the fast path."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext
from functools import cache
from typing import TypeVar

import torch

from ...episodes.errors import WanToFightError
from ...evaluation.benchmarks.chunks import Player, first_chunk, operations, relative_error, steady_state, time_chunks
from ...evaluation.benchmarks.meter import Row, forget_peak
from ...evaluation.benchmarks.reference import diffusers_chunk
from ...evaluation.benchmarks.steps import RandomClips, RandomFrames, time_step
from ...models.building import for_play, new_codec
from ...models.codecs.interface import GridCodec
from ...models.config import CodecConfig
from ...models.fast import FastStreamer
from ...models.fp8 import quantise
from ...models.streaming import Streamer
from ...models.weights import best_device
from ...training.codecs.reconstruction import DecoderTuning, shrunk_config
from ...training.config import TrainConfig
from ...training.denoising import Bidirectional, Causal
from ...training.distillation import Distillation
from ...training.objective import Objective
from ...training.strategy import Strategy
from ..workspace.params import Params
from .estimates import memory_of, shape_of, training_bytes

Training = TypeVar("Training", bound=TrainConfig)
_REFERENCE, _FP8 = "diffusers", "_fp8"
TOLERANCE = 0.1
"""The relative error above which the fast path has failed its check. Rounding to bfloat16 stays far below it."""


def _decoders(params: Params) -> dict[str, CodecConfig]:
    if params.codec_model.kind != "wan":
        return {"pruned": shrunk_config(params.codec_model, params.decoder)}
    kinds = {kind: params.decoder.model_copy(update={"kind": kind}) for kind in ("pruned", "light")}
    return {"wan": params.codec_model} | {name: shrunk_config(params.codec_model, own) for name, own in kinds.items()}


def chunk_rows(params: Params, chunks: int, rate: float, only: Collection[str]) -> Iterator[tuple[str, Row]]:
    """`rate` is the device's matrix rate. `only`, unless it is empty, names the rows to time."""
    shape, decoders, device = shape_of(params), _decoders(params), best_device()
    names = [f"plain_{next(iter(decoders))}", *(f"fast_{name}" for name in decoders)]
    if shape.transformer.backbone == "wan" and "wan" in decoders:
        # The last, because it changes the weights.
        names = [_REFERENCE, *names, names[-1] + _FP8]
    if unknown := set(only) - set(names):
        raise WanToFightError(f"This profile has no row {min(unknown)!r}. Its rows are: {', '.join(names)}.")
    transformer = cache(shape.new_transformer)

    def row(name: str) -> Row:
        torch.manual_seed(0)
        if name == _REFERENCE:
            draw = diffusers_chunk(shape, params.codec_model, device)
            forget_peak(device)
            return time_chunks(draw, chunks, device)
        codec = decoders[name.split("_")[1]]
        with device:
            streamer = for_play(Streamer(new_codec(codec, shape.size), transformer(), shape.sampler), device)
        state, checks = steady_state(streamer, shape), {}
        if name.startswith("fast"):
            expected = first_chunk(streamer, state)
            if name.endswith(_FP8):
                quantise(streamer.transformer)
            streamer = FastStreamer(streamer.codec, streamer.transformer, streamer.sampler)
            forget_peak(device)
            checks = {"error": relative_error(first_chunk(streamer, state), expected)}
        else:
            forget_peak(device)
        figures = time_chunks(Player(streamer, state), chunks, device)
        share = operations(shape, codec) * 1000 / float(figures["median_chunk_ms"]) / rate
        return {**figures, "share_of_matrix_rate": share, **checks}

    for name in names:
        if name in only or not only:
            print(f"Timing {name}", file=sys.stderr, flush=True)
            yield name, row(name)


def failed_checks(rows: dict[str, Row]) -> list[str]:
    return [
        name for name, row in rows.items() if not name.endswith(_FP8) and not float(row.get("error", 0)) <= TOLERANCE
    ]


def step_rows(params: Params) -> Iterator[tuple[str, Row]]:
    """On one device that holds all the weights, with one micro-batch of clips."""
    from ...training.sharding import joined

    shape, cluster, device = shape_of(params), params.cluster, best_device()
    clips = RandomClips(shape)

    def cut(config: Training) -> Training:
        return config.model_copy(update={"batch": cluster.micro_batch or config.batch})

    with joined(cluster, alone=True) if cluster.processes else nullcontext(Strategy()) as strategy:
        stages: dict[str, Callable[[], Objective]] = {
            "bidirectional": lambda: Bidirectional(
                strategy.place(shape.new_transformer()), clips, cut(params.bidirectional), 0
            ),
            "causal": lambda: Causal(strategy.place(shape.new_transformer()), clips, cut(params.causal), 0),
            "distill": lambda: Distillation(
                shape.new_transformer(), clips, cut(params.distill), params.sampler, 0, strategy
            ),
        }
        # The sprite codec learns from telemetry, which random frames lack.
        if isinstance(codec := new_codec(params.codec_model, shape.size), GridCodec):
            stages["decoder"] = lambda: DecoderTuning(codec, RandomFrames(shape), cut(params.decoder), 0, strategy)
        for name, objective in stages.items():
            print(f"Timing a step of {name}", file=sys.stderr, flush=True)
            forget_peak(device)
            # A CPU that runs out of memory raises nothing: the process is killed.
            if device.type == "cpu" and training_bytes(params, 1)[name] > memory_of(device):
                yield name, {"failure": "estimated not to fit in memory"}
                continue
            try:
                yield name, time_step(objective(), strategy)
            except torch.OutOfMemoryError:
                yield name, {"failure": "out of memory"}
