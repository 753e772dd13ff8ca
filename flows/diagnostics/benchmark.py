"""`bench --profile`: a profile's engine and training steps on random weights, with the checks of the fast path."""

import sys
from collections.abc import Collection, Iterator
from functools import cache
from typing import cast

import torch

from ...episodes.errors import WanToFightError
from ...evaluation.benchmarks.agreement import references, relative_error
from ...evaluation.benchmarks.chunks import Player, first_state, operations, steady_state, time_chunks
from ...evaluation.benchmarks.meter import Row, forget_peak
from ...evaluation.benchmarks.reference import diffusers_chunk
from ...models.backends.fast import FastStreamer
from ...models.backends.fp8 import quantise
from ...models.building import for_play
from ...models.codecs.building import new_codec
from ...models.codecs.config import CodecConfig
from ...models.codecs.wan.config import WanConfig
from ...models.streaming import Streamer
from ...models.weights import best_device
from ...training.codecs.pruning import shrunk_config
from ..workspace.params import Params
from .estimates import counted_bytes, measured_step, memory_of, shape_of, stage_objectives

_REFERENCE, _FP8 = "diffusers", "_fp8"
_TOLERANCE, _FP8_TOLERANCE = 0.1, 0.3
"""The relative error above which a path has failed its check. Rounding stays far below it."""


def _decoders(params: Params) -> dict[str, CodecConfig]:
    if params.codec_model.kind != "wan":
        return {"pruned": shrunk_config(params.codec_model, params.decoder)}
    kinds = {kind: params.decoder.model_copy(update={"kind": kind}) for kind in ("pruned", "light")}
    return {"wan": params.codec_model} | {
        name: shrunk_config(params.codec_model, decoder) for name, decoder in kinds.items()
    }


def chunk_rows(params: Params, chunks: int, rate: float, only: Collection[str]) -> Iterator[tuple[str, Row]]:
    """`rate` is the device's matrix rate. `only`, unless it is empty, names the rows to time."""
    shape, decoders, device = shape_of(params), _decoders(params), best_device()
    names = [f"plain_{next(iter(decoders))}", *(f"fast_{name}" for name in decoders)]
    if shape.transformer.is_pretrained and "wan" in decoders:
        # The last, because it changes the weights.
        names = [_REFERENCE, *names, names[-1] + _FP8]
    if unknown := set(only) - set(names):
        raise WanToFightError(f"This profile has no row {min(unknown)!r}. Its rows are: {', '.join(names)}.")
    transformer = cache(shape.new_transformer)

    def row(name: str) -> Row:
        torch.manual_seed(0)
        if name == _REFERENCE:
            draw = diffusers_chunk(shape, cast(WanConfig, params.codec_model), device)
            forget_peak(device)
            return time_chunks(draw, chunks, device)
        codec = decoders[name.split("_")[1]]
        with device:
            streamer = for_play(Streamer(new_codec(codec, shape.size), transformer(), shape.sampler), device)
        state, checks = steady_state(streamer, shape), {}
        if name.startswith("fast"):
            expected = references(streamer, first_state(streamer, shape))
            if name.endswith(_FP8):
                quantise(streamer.transformer)
            streamer = FastStreamer(streamer.codec, streamer.transformer, streamer.sampler)
            streamer.warm_up(expected[0].state)
            checks = {"error": relative_error(streamer, expected)}
            del expected
        forget_peak(device)
        figures = time_chunks(Player(streamer, state), chunks, device)
        share = operations(shape, codec) * 1000 / float(figures["median_chunk_ms"]) / rate
        return {**figures, "share_of_matrix_rate": share, **checks}

    for name in names:
        if name in only or not only:
            print(f"Timing {name}", file=sys.stderr, flush=True)
            yield name, row(name)


def failed_checks(rows: dict[str, Row]) -> list[str]:
    limits = {name: _FP8_TOLERANCE if name.endswith(_FP8) else _TOLERANCE for name in rows}
    return [name for name, row in rows.items() if not float(row.get("error", 0)) <= limits[name]]


def step_rows(params: Params) -> Iterator[tuple[str, Row]]:
    """On one device that holds all the weights, with one micro-batch of clips."""
    device = best_device()
    for name in stage_objectives(params, 1):
        print(f"Timing a step of {name}", file=sys.stderr, flush=True)
        # A CPU that runs out of memory raises nothing: the process is killed.
        if device.type == "cpu" and counted_bytes(params, name, 1) > memory_of(device):
            yield name, {"failure": "estimated not to fit in memory"}
        else:
            yield name, measured_step(params, name, device)
