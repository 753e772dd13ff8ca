"""Makes an engine's reward reader, and measures its errors on rounds that it did not learn from."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import save
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.game import Game
from ..episodes.keys import PLAYERS
from ..episodes.stored import atomic, file_hash, remove
from ..models.engine import StreamingEngine
from ..training.loop import Log, train
from ..training.objective import Objective, Update
from ..training.optimizers import Optimizer
from ..training.rng import BatchRng
from .additions import origin_of
from .config import RewardConfig
from .players import Side, keyboard
from .reward_examples import Examples, collect_examples, round_frames, stride_of
from .reward_reader import HEALTHS, PIXEL_SCALE, ReaderHeader, RewardReader, Standing
from .rounds import EngineRounds

_PIXELS_A_LABEL, _HIDDEN, _MOST_HEALTHS = 256, 32, 128
_NOISE = 12
"""In levels of colour. A pixel that varies by less than this says nothing."""
_HELD_OUT_SHARE, _SAME_HEALTH = 1 / 5, 0.0075


class _Network(nn.Module):
    """One small network for each label, so that one player's health cannot be guessed from the other's.

    `RewardReader.read_pixels` is its twin in NumPy.
    """

    mean: Tensor

    def __init__(self, mean: Tensor, classes: int) -> None:
        super().__init__()
        labels, inputs, random = len(mean), mean[0].numel(), torch.Generator().manual_seed(0)
        self.register_buffer("mean", mean)
        self.hidden = nn.Parameter(torch.randn(labels, inputs, _HIDDEN, generator=random) / inputs**0.5)
        self.hidden_bias = nn.Parameter(torch.zeros(labels, 1, _HIDDEN))
        self.head = nn.Parameter(torch.zeros(labels, _HIDDEN, classes))
        self.head_bias = nn.Parameter(torch.zeros(labels, 1, classes))

    def forward(self, pixels: Tensor) -> Tensor:
        """[B, labels, n, 3] -> logits [B, classes, labels]."""
        x = ((pixels - self.mean).flatten(2) / PIXEL_SCALE).transpose(0, 1)
        return (F.relu(x @ self.hidden + self.hidden_bias) @ self.head + self.head_bias).permute(1, 2, 0)


class _Reading(Objective[tuple[Tensor, Tensor]]):
    def __init__(self, network: _Network, pixels: Tensor, labels: Tensor, config: RewardConfig) -> None:
        """`labels` [N, 3] are whether time is up, and each player's health, by its number."""
        super().__init__("rewards", network, config, seed=0)
        self._pixels, self._labels, self.optimizers = pixels, labels, {"loss": Optimizer(network, config)}
        self._endings = labels[:, 0].nonzero()[:, 0]

    def load(self, rng: BatchRng, step: int) -> tuple[Tensor, Tensor]:
        place, kind, noise = rng.uniform(3).unbind(1)
        chosen = (place * len(self._labels)).long()
        if len(self._endings):
            # Time is up in one frame of a hundred.
            chosen = torch.where(kind < 0.1, self._endings[(place * len(self._endings)).long()], chosen)
        pixels = self._pixels[chosen].float()
        return pixels + 2 * _NOISE * noise[:, None, None, None] * rng.normal_like(pixels), self._labels[chosen]

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self._loss)

    def _loss(self, inputs: tuple[Tensor, Tensor], _: BatchRng) -> Tensor:
        return F.cross_entropy(self.trained(inputs[0]), inputs[1])


def make_reader(engine: StreamingEngine, game: Game, config: RewardConfig, folder: Path, work: Path, log: Log) -> None:
    held_out = max(round(config.rounds * _HELD_OUT_SHARE), 1)
    examples = partial(collect_examples, game, engine, seconds=config.seconds)
    frames, standings = Examples.joined(list(examples(range(held_out, config.rounds)).values()))
    if len(np.unique(health := standings.health)) > _MOST_HEALTHS:
        # The last sliver of health must not round to a KO.
        health = np.maximum(health.round(2), 0.01 * (health > 0))
    healths = np.union1d(health, [0, 1])
    labels = np.column_stack([standings.time_up, np.searchsorted(healths, health)])
    telling = np.stack([_telling_pixels(frames, label) for label in labels.T])
    rows, columns = np.divmod(telling, frames.shape[2])
    pixels = torch.from_numpy(frames[:, rows, columns])
    network = _Network(pixels.float().mean(dim=0), len(healths))
    train(_Reading(network, pixels, torch.from_numpy(labels), config), work, log)

    stride, weights = stride_of(engine.size[0]), {name: x.numpy() for name, x in network.state_dict().items()}
    weights |= {"rows": rows * stride, "columns": columns * stride, HEALTHS: healths.astype(np.float32)}
    remove(folder)
    with atomic(folder) as new:
        new.mkdir()
        (file := new / ReaderHeader.WEIGHTS).write_bytes(save({name: x.copy("C") for name, x in weights.items()}))
        header = ReaderHeader(
            **origin_of(engine.bundle),
            hash=file_hash(file),
            round_frames=round_frames(game, config.seconds),
            throws=game.throws,
            overhead=game.overhead,
        )
        reader = RewardReader(header, weights)
        errors = {
            kind: reading_errors(reader.read_pixels(unseen.frames[:, rows, columns]), unseen.standings)
            for kind, unseen in examples(range(held_out)).items()
        }
        errors["rollouts"] = _rollout_errors(engine, reader, held_out, config.seconds)
        header.model_copy(update={"errors": errors}).save(new)
    figures = ((f"{kind}/{name}", value) for kind, row in errors.items() for name, value in row.items())
    log(config.steps, {name: value for name, value in figures if value is not None})


def reading_errors(read: Standing, truth: Standing) -> dict[str, float | None]:
    gaps = np.abs(read.health - truth.health)
    return {
        "frames": len(gaps),
        "health_error": float(gaps.mean()),
        "wrong_health": float((gaps > _SAME_HEALTH).mean()),
        "missed_ends": _share(~read.over[truth.over]),
        "false_ends": _share(read.over[~truth.over]),
    }


def _rollout_errors(engine: StreamingEngine, reader: RewardReader, count: int, seconds: int) -> dict[str, float | None]:
    """Deep in a generated round there is no truth to compare with, but health should not rise."""
    rounds, player, rises = EngineRounds(engine, reader, count, seconds), keyboard(engine.bundle.policy), list[bool]()
    for slot in range(count):
        rounds.reset(slot, slot)
    controllers = [[player(Side(rounds, slot, seat, slot)) for seat in range(PLAYERS)] for slot in range(count)]
    going = np.ones(count, bool)
    while going.any():
        before = rounds.health.copy()
        rounds.step(controllers)
        rises.extend(map(any, (rounds.health > before)[going]))
        going &= ~(rounds.over | rounds.cut_short)
    return {"frames": len(rises), "health_rises": _share(np.array(rises))}


def _telling_pixels(frames: NDArray[np.uint8], label: NDArray[np.int64]) -> NDArray[np.int64]:
    """The flat places of those whose variance the label best explains. They repeat if there are too few."""
    means, variances = [], []
    for value in np.unique(label):
        chosen = np.flatnonzero(label == value)
        alike = frames[chosen[:: 1 + len(chosen) // 256]].reshape(-1, frames[0].size // 3, 3).astype(np.float32)
        means.append(alike.mean(axis=0))
        variances.append(alike.var(axis=0))
    between, within = np.var(means, axis=0).sum(axis=1), np.mean(variances, axis=0).sum(axis=1)
    explained = between / (between + within + _NOISE**2)
    best = np.argsort(-explained, kind="stable")[:_PIXELS_A_LABEL]
    return np.resize(best[explained[best] >= explained.max() / 2], _PIXELS_A_LABEL)


def _share(flags: NDArray[np.bool_]) -> float | None:
    return float(flags.mean()) if len(flags) else None
