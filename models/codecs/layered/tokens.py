"""How the transformer reads and writes a layered latent: one token a fighter, made from the chunk before.

Nothing in it is denoised. Poses and pictures are chosen, so they cannot blur or creep, and places are predicted as
changes, so standing still is exact.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.frames import Size
from ....episodes.keys import CHUNK_FRAMES, PLAYERS
from ...config import CHUNK_LATENTS, TIME_STRIDE
from ...tokens import Inputs, Prediction, Randomness, Tokens
from ..picture_choice import PictureChoice, choice_divergence
from ..tables import Tables
from .choices import PoseChoice
from .codec import LayeredCodec
from .config import LayeredConfig
from .description import LONGEST_AGE, Description, ages_of
from .mirror import Mirror

_POSE_WIDTH, _BRIEF_WIDTH, _EVENT_WIDTH = 48, 10, 20
_PLACE_WAVES, _GAP_WAVES, _AGE_WAVES = 5, 7, 4
_STRIDES_ACROSS = 24
"""The screen's width, in about what a fighter goes in a chunk."""
_PLACE_WEIGHT, _EFFECT_WEIGHT, _DISPLAY_WEIGHT, _FINE = 1.0, 0.3, 2.0, 0.05
_JITTER, _FRESH_SHARE = 1.5, 0.4
"""In pixels, the most by which a clip's places are usually off. The share of clips that begin as a match does."""
_MISSED_SHARE = 0.2


class Odds(NamedTuple):
    """What the transformer says of each frame. Each begins [B, L, 4]."""

    poses: Tensor
    """[..., players, poses]: logits."""
    effects: Tensor
    pictures: Tensor
    """[..., displays, 1 + successors]: the logit of a change since the chunk before, and those of what to."""
    places: Tensor
    camera: Tensor
    front: Tensor


def _waves(values: Tensor, longest: float, count: int) -> Tensor:
    """[..., n] -> [..., n * 2 * count], of periods that halve from `longest`."""
    angles = values[..., None] * (2 * torch.pi / longest * 2 ** torch.arange(count, device=values.device))
    return torch.cat([angles.cos(), angles.sin()], dim=-1).flatten(-2)


def _ages(ages: Tensor) -> Tensor:
    return torch.cat(
        [ages * (3 / LONGEST_AGE), (1 + ages).log() / 2, _waves(ages, LONGEST_AGE * 2, _AGE_WAVES)], dim=-1
    )


def _by_latent(latents: Tensor, length: int) -> Description:
    """Every part is [B, `length`, frames, ...]."""
    return Description.of(rearrange(latents, "b (l n) (t c) 1 1 -> b l (n t) c", l=length, t=TIME_STRIDE))


def _before(previous: Tensor) -> tuple[Description, Description]:
    """The 8 frames of `previous` [B, L, 2, C, 1, 1], and the last of them."""
    chunk = _by_latent(previous.flatten(1, 2), previous.shape[1])
    return chunk, Description._make(part[:, :, -1:] for part in chunk)


def _by_player(*parts: Tensor) -> Tensor:
    """Each [B, L, frames, players, n] -> [B, L, players, all their numbers]."""
    return torch.cat([rearrange(part, "b l t p n -> b l p (t n)") for part in parts], dim=-1)


def _missing_changes(clips: Description, random: Randomness) -> Description:
    """In some chunks the displays stay as they were, as when an engine draws a fall and takes no health for it.

    Real footage never shows that, so a model would not learn to make the change in the next chunk.
    """
    frames = torch.arange(clips.ages.shape[1], device=clips.ages.device)
    chunks = (frames + TIME_STRIDE) // CHUNK_FRAMES
    missed = (random.uniform(1 + len(frames) // CHUNK_FRAMES, 1) < _MISSED_SHARE)[:, chunks] & (chunks > 0)[:, None]
    before = (chunks * CHUNK_FRAMES - TIME_STRIDE - 1).clamp(min=0)
    older = (clips.ages[:, before] + (frames - before)[:, None]).clamp(max=LONGEST_AGE)
    ages = torch.cat([clips.ages[..., :PLAYERS], torch.where(missed, older, clips.ages)[..., PLAYERS:]], dim=-1)
    return clips._replace(pictures=torch.where(missed, clips.pictures[:, before], clips.pictures), ages=ages)


class LayerTokens(Tokens, Tables):
    grid, denoises, chooses = (1, PLAYERS), False, True
    cameras: Tensor
    """[stages, 2]: the least and the most that each has."""

    def __init__(self, config: LayeredConfig, size: Size, width: int) -> None:
        super().__init__()
        self.config, self.size, self.across, self.stride = config, size, size[0], size[0] / _STRIDES_ACROSS
        self.register_buffer("cameras", torch.zeros(1, 2))
        self.poses, self.effects = PoseChoice(config.poses, _POSE_WIDTH), PoseChoice(config.effects, _BRIEF_WIDTH)
        self.pictures, self.mirror = PictureChoice(config.displays), Mirror(config.poses, config.effects, size[0])
        age = 2 + 2 * _AGE_WAVES
        own = _POSE_WIDTH + CHUNK_FRAMES * (_BRIEF_WIDTH + 2) + age + _BRIEF_WIDTH + 2 + 2 * 2 * _GAP_WAVES
        self.fighter = nn.Linear(PLAYERS * own + 2 * 2 * (2 * _PLACE_WAVES + _GAP_WAVES) + 5, width)
        # A display is one player's, so each token reads the displays in its own way.
        shared = config.displays * (self.pictures.width + age) + 2 * 2 * _PLACE_WAVES + CHUNK_FRAMES
        self.shared = nn.Linear(shared, PLAYERS * width, bias=False)
        self.turn = nn.Parameter(0.2 * torch.randn(CHUNK_LATENTS, 1, width))
        self._widths = [_POSE_WIDTH + 1, _BRIEF_WIDTH + 1, 2, 2, 1, 1]
        self.fighter_head = nn.Linear(width, TIME_STRIDE * sum(self._widths))
        self.events = nn.Linear(PLAYERS * width, TIME_STRIDE * _EVENT_WIDTH)
        self.display_head = nn.Linear(_EVENT_WIDTH, config.displays * self.pictures.outputs)
        for head in (self.fighter_head, self.display_head):
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)

    def adopt(self, codec_weights: Mapping[str, Tensor]) -> None:
        """What there is to choose from."""
        (codec := LayeredCodec(self.config, self.size)).load_state_dict(codec_weights)
        stages, cameras = codec.backdrop.stages, codec.backdrop.cameras
        self.fill(cameras=torch.tensor([cameras[stages == stage].aminmax() for stage in range(1 + stages.max())]))
        self.poses.adopt(codec.fighters)
        self.effects.adopt(codec.effects)
        self.pictures.adopt(codec.displays)
        self.mirror.adopt(codec)

    def augment(self, latents: Tensor, keys: Tensor, random: Randomness) -> tuple[Tensor, Tensor]:
        chosen, mirrored = random.uniform(1, 1, 1) < 0.5, self.mirror.reflect(latents, keys)
        return torch.where(chosen[..., None], mirrored[0], latents), torch.where(chosen, mirrored[1], keys)

    def perturb(self, latents: Tensor, random: Randomness) -> Tensor:
        """A little off their places, and some with no past before their first frame, as a match has none."""
        real = Description.unpack(latents)
        frames = (torch.arange(real.ages.shape[1], device=latents.device) + 1 - TIME_STRIDE).clamp(min=0)[:, None]
        ages = torch.where(random.uniform(1, 1) < _FRESH_SHARE, torch.minimum(real.ages, frames), real.ages)
        offsets = _JITTER * random.uniform(1, 1, 1) ** 4 * random.normal_like(real.places[:, :1, :3])
        fighters, camera = offsets[:, :, :2], offsets[:, :, 2, :1]
        places = real.places + fighters.repeat(1, 1, 2, 1)
        return _missing_changes(real._replace(places=places, camera=real.camera + camera, ages=ages), random).pack()

    def lose(self, latents: Tensor, share: float, random: Randomness) -> Tensor:
        """From some frame on, it is not shown and has a place anywhere on the screen."""
        real = Description.unpack(latents)
        chosen, player, onset = random.uniform(3, 1, 1).unbind(1)
        frames, players = (torch.arange(count, device=latents.device) for count in (real.poses.shape[1], PLAYERS))
        since = frames[:, None] >= (onset - 0.5) * len(frames)
        lost = (chosen < share) & (players == (player * PLAYERS).long()) & since
        places, poses, ages = real.places.clone(), real.poses.clone(), real.ages.clone()
        anywhere = real.scroll + random.uniform(1, 1, 2) * places.new_tensor(self.size)
        places[..., :PLAYERS, :] = torch.where(lost[..., None], anywhere, places[..., :PLAYERS, :])
        poses[..., :PLAYERS] *= ~lost
        ages[..., :PLAYERS] *= ~lost
        return real._replace(places=places, poses=poses, ages=ages).pack()

    def read(self, inputs: Inputs) -> Tensor:
        chunk, last = _before(inputs.previous)
        places, flights = torch.split(last.places, PLAYERS, dim=3)
        poses = self.poses.read(chunk.rows, chunk.poses[..., :PLAYERS])
        effects = self.effects.read(None, last.poses[..., PLAYERS:])
        flying = (chunk.poses[:, :, -2:, PLAYERS:, None] > 0).float()
        speeds = flying[:, :, :1] * flying[:, :, 1:] * (flights - chunk.places[:, :, -2:-1, PLAYERS:])
        each = _by_player(
            poses[:, :, -1:],
            poses[..., :_BRIEF_WIDTH] / 2,
            ((chunk.places[..., :PLAYERS, :] - places) / self.stride).clamp(-4, 4),
            _ages(last.ages[..., :PLAYERS, None]) / 2,
            effects * flying[:, :, 1:],
            (4 * speeds / self.stride).clamp(-4, 4),
            flying[:, :, 1:] * _waves(flights - places.flip(3), 2 * self.across, _GAP_WAVES),
        )
        gaps = places.flip(3) - places
        relations = _by_player(
            _waves(torch.cat([places, places - last.scroll], dim=-1), 2 * self.across, _PLACE_WAVES) / 2,
            _waves(gaps, 2 * self.across, _GAP_WAVES),
            2 * (gaps / self.stride).tanh(),
            (gaps.abs() / self.stride).clamp(max=8) / 2,
            torch.cat([1 - last.front, last.front], dim=-1)[..., None],
        )
        shared = (
            self.pictures.read(last.pictures),
            _ages(last.ages[..., PLAYERS:]) / 4,
            _waves(torch.cat([last.camera / self.across, last.stage / 8], dim=-1), 2, _PLACE_WAVES) / 2,
            (chunk.camera - last.camera) / self.stride,
        )
        dtype = self.turn.dtype
        both = self.shared(torch.cat([part.flatten(2) for part in shared], dim=-1).to(dtype))
        tokens: Tensor = self.fighter(torch.cat([each, each.flip(2) / 2, relations], dim=-1).to(dtype))
        return tokens + torch.unflatten(both, -1, (PLAYERS, -1)) + self.turn[inputs.times % CHUNK_LATENTS]

    def write(self, tokens: Tensor, inputs: Inputs) -> Prediction:
        last = _before(inputs.previous)[1]
        odds = self._odds(tokens, last)
        # A choice has no gradient, so a pass that learns is spared making it.
        clean = inputs.latents if torch.is_grad_enabled() else self._choose(odds, last, inputs.times)
        return Prediction(clean, (), tuple(odds))

    def _odds(self, tokens: Tensor, last: Description) -> Odds:
        outputs = rearrange(self.fighter_head(tokens).float(), "b l p (t n) -> b l t p n", t=TIME_STRIDE)
        poses, effects, steps, flights, camera, front = torch.split(outputs, self._widths, dim=-1)
        events = torch.unflatten(self.events(tokens.flatten(2)), -1, (TIME_STRIDE, -1))
        pictures = torch.unflatten(self.display_head(events).float(), -1, (last.pictures.shape[-1], -1))
        return Odds(
            self.poses.odds(poses, last.rows, last.poses[..., :PLAYERS]),
            self.effects.odds(effects, None, last.poses[..., PLAYERS:]),
            self.pictures.odds(pictures, last.pictures),
            last.places + self.stride * torch.cat([steps, 2 * flights], dim=3),
            last.camera + self.stride * camera.sum(dim=3) / 2,
            front[:, :, :, 1] - front[:, :, :, 0] - 1,
        )

    def _choose(self, odds: Odds, last: Description, times: Tensor) -> Tensor:
        """The latents [B, L, C, 1, 1] that those make likeliest."""
        poses, effects = self.poses.choose(odds.poses, last.rows), self.effects.choose(odds.effects, None)
        pictures = self.pictures.choose(odds.pictures, last.pictures)
        # In quarters of a pixel, so that a small error does not add up.
        places, camera = (
            old + (4 * (new - old)).round() / 4 for old, new in ((last.places, odds.places), (last.camera, odds.camera))
        )
        places, camera = self._in_range(places, camera, last.stage)
        fighters, flights = torch.split(places, PLAYERS, dim=3)
        second = (times % CHUNK_LATENTS == 0)[:, None, None]

        def so_far(old: Tensor, new: Tensor) -> Tensor:
            """With the frames of the chunk's first latent before those of its second."""
            return torch.cat([old, torch.where(second, new.roll(1, dims=1), old), new], dim=2)

        embeddings = self.poses.embeddings(last.rows, so_far(last.poses[..., :PLAYERS], poses))
        first_ages = torch.where(second, last.ages, last.ages - TIME_STRIDE)
        described = Description(
            torch.cat([fighters, torch.where(effects[..., None] > 0, flights, fighters)], dim=3),
            torch.cat([poses, effects], dim=-1),
            last.rows.expand_as(poses),
            last.stage.expand_as(camera),
            camera,
            (odds.front > 0).float(),
            pictures,
            ages_of(embeddings, so_far(last.pictures, pictures), first_ages)[:, :, TIME_STRIDE:],
        )
        return Description._make(part.flatten(1, 2) for part in described).pack()

    def _in_range(self, places: Tensor, camera: Tensor, stage: Tensor) -> tuple[Tensor, Tensor]:
        """Of what the codec can encode: a fighter that leaves the screen is not shown, and keeps its place on it."""
        least, most = self.cameras[stage.long().clamp(0, len(self.cameras) - 1)].unbind(-1)
        camera = torch.minimum(torch.maximum(camera, least), most)
        x, y = places.unbind(-1)
        return torch.stack([(x - camera).clamp(0, self.size[0] - 1) + camera, y.clamp(0, self.size[1] - 1)], -1), camera

    def error(self, predicted: Prediction, target: Tensor, levels: Tensor, previous: Tensor, motion: float) -> Tensor:
        """Places have an absolute error. In a squared one, a new round's leap drowns the pixel that decides a hit."""
        odds = Odds._make(predicted.odds)
        real, last = _by_latent(target, target.shape[1]), _before(previous)[1]
        poses, effects = (
            F.cross_entropy(logits.flatten(0, 3), wanted.long().flatten())
            for logits, wanted in zip(odds[:2], torch.split(real.poses, PLAYERS, dim=-1), strict=True)
        )
        places, camera = (
            F.smooth_l1_loss(drawn / self.stride, wanted / self.stride, beta=_FINE, reduction="none")
            for drawn, wanted in ((odds.places, real.places), (odds.camera, real.camera))
        )
        flights = places[..., PLAYERS:, :] * (real.poses[..., PLAYERS:, None] > 0)
        return (
            poses
            + _PLACE_WEIGHT * (2 * places[..., :PLAYERS, :].mean() + camera.mean())
            + _EFFECT_WEIGHT * (effects + flights.mean() + F.binary_cross_entropy_with_logits(odds.front, real.front))
            + _DISPLAY_WEIGHT * self.pictures.error(odds.pictures, real.pictures, last.pictures)
        )

    def divergence(self, student: Prediction, teacher: Prediction) -> Tensor:
        own, theirs = Odds._make(student.odds), Odds._make(teacher.odds)
        choices = map(choice_divergence, own[:2], theirs[:2])
        moves = (F.smooth_l1_loss(*pair, beta=_FINE) for pair in zip(own[3:], theirs[3:], strict=True))
        return torch.stack([*choices, self.pictures.divergence(own.pictures, theirs.pictures), *moves]).sum()
