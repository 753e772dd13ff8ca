"""Training the layered codec, by drawing each frame again from its description."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ...episodes.errors import WanToFightError
from ...episodes.header import Split
from ...models.identity import players_of
from ...models.layered.codec import LayeredCodec
from ...models.sprites.codec import look_of
from ..config import CodecTraining, DecoderTraining
from ..draws import Draws
from ..objective import Objective, Update
from ..optimizers import Optimizer
from .footage import Recording
from .gauge_finding import find_gauges
from .palette_finding import find_palettes

_SCENE_FRAMES, _PAIR_GAP = 500, 2
_PIXEL_WEIGHT, _STEADY_WEIGHT, _CENTRED_WEIGHT, _SLOW_SCENE_WEIGHT, _PLAIN_SCENE_WEIGHT = 100, 0.3, 0.002, 1, 0.01
_SCENE_NOISE = 0.2
"""As a share of the poses'."""


@torch.no_grad()
def survey(codec: LayeredCodec, footage: Sequence[Recording], identities: Mapping[str, Tensor]) -> None:
    """Gives a new codec, on the CPU, all that is counted and not trained: the mean scene, gauges and palettes."""
    train = [recording for recording in footage if recording.split == "train"]
    every = max(sum(len(recording.frames) for recording in train) // _SCENE_FRAMES, 1)
    spread = torch.cat([recording.frames[every // 2 % len(recording.frames) :: every] for recording in train])
    codec.mean_scene.copy_(codec.pixels(spread).median(dim=0).values)
    find_gauges([recording.frames for recording in train], codec.gauges)
    codec.outside_gauges.view(-1)[codec.gauges.pixels] = 0
    find_palettes(train, {name: look_of(tokens[None, None])[0, 0] for name, tokens in identities.items()}, codec)


class FramePairs:
    """Two frames a moment apart. A pair with a rare silhouette is drawn more often than it occurs."""

    def __init__(self, codec: LayeredCodec, footage: Sequence[Recording], identities: Mapping[str, Tensor]) -> None:
        self._footage = footage
        self._looks = [look_of(players_of(recording.identities, identities)[None])[0] for recording in footage]
        shapes = [
            _silhouettes(codec, part.frames[_PAIR_GAP::_PAIR_GAP], looks)
            for part, looks in zip(footage, self._looks, strict=True)
        ]
        self._owners = np.repeat(np.arange(len(footage)), [len(part) for part in shapes])
        self._firsts = np.concatenate([_PAIR_GAP * np.arange(len(part)) for part in shapes])
        _, kinds, counts = np.unique(torch.cat(shapes).flatten(0, 1), axis=0, return_inverse=True, return_counts=True)
        rarity = (counts[kinds.reshape(len(self._owners), -1)] ** -0.5).max(axis=1)
        splits = np.array([recording.split for recording in footage])[self._owners]
        self._odds = {split: np.cumsum(rarity * (splits == split)) for split in set(splits.tolist())}

    def sample(self, draws: Draws, split: Split) -> tuple[Tensor, Tensor]:
        """uint8 frames [B, 2, H, W, 3] and looks [B, players, 64]."""
        if (odds := self._odds.get(split)) is None:
            raise WanToFightError(f"No {split} episode has {_PAIR_GAP + 1} frames. Collect longer ones.")
        rows = np.searchsorted(odds, np.array([random.random() for random in draws.samples]) * odds[-1], side="right")
        places = zip(self._owners[rows], self._firsts[rows], strict=True)
        frames = torch.stack([self._footage[owner].frames[[first, first + _PAIR_GAP]] for owner, first in places])
        return frames.to(draws.device), torch.stack([self._looks[owner] for owner in self._owners[rows]]).to(
            draws.device
        )


@torch.no_grad()
def _silhouettes(codec: LayeredCodec, frames: Tensor, looks: Tensor) -> Tensor:
    """[N, players, 2]: how wide and how tall each fighter's cover is, in whole steps."""
    covers = codec.palettes.covers(frames, codec.changes(frames)[1], looks.expand(len(frames), -1, -1))
    spreads = []
    for profile in (covers.sum(dim=2), covers.sum(dim=3)):
        along = torch.arange(profile.shape[-1]) / codec.size[0]
        shares = profile / profile.sum(dim=-1, keepdim=True).clamp(min=1e-6)
        spreads.append((shares @ along**2 - (shares @ along) ** 2).clamp(min=0).sqrt())
    return (128 * torch.stack(spreads, dim=-1)).round()


class LayerFitting(Objective):
    """`trained` is the codec, or its decoder alone."""

    validation_batches = 4

    def __init__(
        self,
        name: str,
        codec: LayeredCodec,
        trained: nn.Module,
        data: FramePairs,
        config: CodecTraining | DecoderTraining,
        seed: int,
    ) -> None:
        super().__init__(name, trained, config, seed)
        self.codec, self.data, self.config = codec, data, config
        self.optimizers = {"loss": Optimizer(trained, config.optimizer, config.rate)}

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self._loss)

    def validation_loss(self, draws: Draws) -> Tensor:
        pairs, looks = self.data.sample(draws, "validation")
        return self._error(pairs[:, 1], looks, *self.codec.describe(pairs[:, 1], looks))

    def _error(self, frames: Tensor, looks: Tensor, places: Tensor, poses: Tensor, scene: Tensor) -> Tensor:
        codec = self.codec
        drawn: Tensor = codec.decoder(codec.mean_scene, places, poses, scene, looks)
        return ((drawn - codec.pixels(frames)).square() * codec.outside_gauges).mean()

    def _loss(self, draws: Draws) -> Tensor:
        pairs, looks = self.data.sample(draws, "train")
        frames, looks = pairs.flatten(0, 1), looks.repeat_interleave(2, dim=0)
        with torch.set_grad_enabled(self.trained is self.codec):
            places, poses, scene = self.codec.describe(frames, looks)

        def noise(like: Tensor) -> Tensor:
            level = self.config.latent_noise * draws.uniform(2, *[1] * (like.ndim - 1))
            return (level * draws.normal_like(torch.unflatten(like, 0, (-1, 2)))).flatten(0, 1)

        error = self._error(frames, looks, places, poses + noise(poses), scene + _SCENE_NOISE * noise(scene))
        # The middle of a fighter moves with every outstretched leg, so the encoder chooses a point that keeps still.
        strides = (places[1::2] - places[::2]).abs().mean() * (64 / self.codec.size[0])
        return (
            _PIXEL_WEIGHT * error
            + _STEADY_WEIGHT * strides
            + _SLOW_SCENE_WEIGHT * (scene[1::2] - scene[::2]).square().mean()
            + _PLAIN_SCENE_WEIGHT * scene.square().mean()
        )
