"""The layered codec. For each frame, a latent says which view, sprites and displays' pictures it shows.

A block codec must learn a fighter's look again at every place, and its transformer must learn to move pixels, which
leaves nothing of a short run for combat. Here a step is an addition, and a hit is a display that shows another picture.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.frames import Size
from ....episodes.keys import PLAYERS
from ...config import TIME_STRIDE
from ..colours import beyond
from ..displays import Displays
from ..interface import History, VideoCodec, check_clip
from ..parts import LOOK_WIDTH, in_parts, look_of
from ..tables import Tables
from .backdrop import Backdrop
from .config import LayeredConfig
from .description import Description, ages_of
from .matching import Match, Search, evidence
from .sheet import Sheet

_FRAMES_AT_ONCE = 32
SMALLEST_EFFECT = 4
"""In pixels."""
_LEAST_EFFECT_FIT = 0.4


class Roster(Tables):
    portraits: Tensor
    """[identities, 64], in the order of the sheet's rows."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("portraits", torch.zeros(1, LOOK_WIDTH))

    def rows(self, identities: Tensor) -> Tensor:
        """Tokens [B, players, N, width] -> [B, players]."""
        return (look_of(identities) @ self.portraits.T).argmax(dim=-1)


class Analysis(NamedTuple):
    """Of frames [N], each by itself."""

    foreground: Tensor
    """Float [N, H, W]: what is neither backdrop nor display."""
    numbers: Tensor
    """Of the colours of the displays' pixels."""
    pixels: Tensor
    """The `evidence` for sprites."""
    fighters: tuple[Match, ...]
    front: Tensor
    masks: tuple[Tensor, ...]
    """Float [N, H, W], of each fighter."""

    @property
    def covered(self) -> Tensor:
        return torch.maximum(*self.masks)


class LayeredCodec(VideoCodec):
    config: LayeredConfig
    clip_stride = 1

    def __init__(self, config: LayeredConfig, size: Size) -> None:
        super().__init__(config, size)
        self.backdrop, self.displays, self.roster = Backdrop(size), Displays(config.displays, size), Roster()
        self.fighters, self.effects = Sheet(config.poses, size), Sheet(config.effects, size)

    @property
    def device(self) -> torch.device:
        return self.roster.portraits.device

    def foreground(self, frames: Tensor, views: Tensor) -> tuple[Tensor, Tensor]:
        """The first two parts of an `Analysis`."""
        unusual = beyond(frames, *self.backdrop.ranges(views))
        numbers = self.displays.numbers(frames, unusual)
        # Scenery of a display's own colour, passing behind it, says nothing of its picture.
        passing = (self.backdrop.moving(views) & ~unusual).flatten(1)[:, self.displays.pixels]
        numbers = torch.where(passing & (numbers > 0), -1, numbers)
        return self.displays.without(unusual, numbers), numbers

    def analyse(self, frames: Tensor, views: Tensor, rows: Tensor) -> Analysis:
        """uint8 [N, H, W, 3] of the identities `rows` [players]."""
        foreground, numbers = self.foreground(frames, views)
        pixels, sheet = evidence(frames, foreground), self.fighters
        search = Search(sheet, pixels)
        fighters = [search.best(rows[player, None]) for player in range(PLAYERS)]
        masks = [sheet.mask(*match[:2]) for match in fighters]
        # The one that fits worse is behind, and is looked for again in what the other leaves in sight. So is one that
        # was not found, whose place the other's pixels may have drawn the search from.
        front, overlap = fighters[1].fit > fighters[0].fit, overlapping(*masks)
        again = overlap | (torch.minimum(fighters[0].fit, fighters[1].fit) == 0)
        for player, behind in enumerate((again & front, again & ~front)):
            fighters[player] = _again(sheet, rows[player, None], pixels, masks[1 - player], behind, fighters[player])
        masks = [sheet.mask(*match[:2]) for match in fighters]
        overlap = overlap | overlapping(*masks)
        return Analysis(foreground, numbers, pixels, tuple(fighters), front & overlap, tuple(masks))

    def find_effects(self, analysis: Analysis) -> list[Match]:
        """In what the fighters leave, the largest first."""
        hidden, row = widen(analysis.covered), torch.zeros_like(analysis.fighters[0].sprite[:1])
        nothing = Match._make(map(torch.zeros_like, analysis.fighters[0]))
        found: list[Match] = []
        for _ in range(PLAYERS):
            if found:
                hidden = torch.maximum(hidden, widen(self.effects.mask(*found[-1][:2])))
            some_left = (analysis.foreground - hidden).clamp_(min=0).sum(dim=(1, 2)) >= SMALLEST_EFFECT
            match = _again(self.effects, row, analysis.pixels, hidden, some_left, nothing)
            found.append(match.where(match.fit < _LEAST_EFFECT_FIT, nothing))
        return found

    def describe(self, frames: Tensor, rows: Tensor) -> Description:
        """Consecutive uint8 frames [T, H, W, 3] of the identities `rows` [players]."""
        needed, sources = self._distinct(frames)
        views = self.backdrop.locate(needed)
        pieces = zip(torch.split(needed, _FRAMES_AT_ONCE), torch.split(views, _FRAMES_AT_ONCE), strict=True)
        *parts, readable = map(torch.cat, zip(*(self._read(*piece, rows) for piece in pieces), strict=True))
        # While the screen shakes or flashes, all stays as it was last seen.
        sources = (torch.arange(len(needed), device=frames.device) * readable).cummax(dim=0).values[sources]
        views, places, poses, front, votes = (part[sources] for part in (views, *parts))
        cameras = self.backdrop.cameras[views][:, None]
        places, poses = _follow(places + F.pad(cameras, (0, 1))[:, None], poses)
        pictures, ages = Displays.read(votes), places.new_zeros(1, PLAYERS + self.displays.count)
        if len(frames) > 1:
            embeddings = self.fighters.embeddings[rows * self.fighters.poses + poses[:, :PLAYERS]]
            ages = torch.cat([ages, ages_of(embeddings, pictures, ages)])
        rest = (
            poses,
            rows.expand(len(poses), -1),
            self.backdrop.stages[views][:, None],
            cameras,
            front[:, None],
            pictures,
            ages,
        )
        return Description(places, *(part.float() for part in rest))

    @staticmethod
    def _distinct(frames: Tensor) -> tuple[Tensor, Tensor]:
        """Those that are not the same as the one before, and for every frame its number among them."""
        new = torch.tensor([True, *(not torch.equal(frames[n - 1], frames[n]) for n in range(1, len(frames)))])
        return (frames, new.long() - 1) if len(frames) == 1 else (frames[new], new.cumsum(dim=0).to(frames.device) - 1)

    def _read(self, frames: Tensor, views: Tensor, rows: Tensor) -> tuple[Tensor, ...]:
        analysis = self.analyse(frames, views, rows)
        found = [
            *((self.fighters, match) for match in analysis.fighters),
            *((self.effects, match) for match in self.find_effects(analysis)),
        ]
        return (
            torch.stack([match.corner + sheet.origins[match.sprite] for sheet, match in found], dim=1),
            torch.stack([match.sprite % sheet.poses for sheet, match in found], dim=1),
            analysis.front,
            self.displays.votes(analysis.numbers, analysis.covered),
            self.backdrop.is_seen(analysis.foreground),
        )

    def draw(self, frames: Tensor) -> Tensor:
        """Descriptions `side_by_side` [N, n] -> uint8 [N, H, W, 3]."""
        now = Description.of(frames)
        views = self.backdrop.nearest(now.stage[:, 0].long(), now.camera[:, 0])
        scene = self.displays.paint(self.backdrop.draw(views).flatten(1, 2).float(), now.pictures)
        canvas = F.pad(scene, (0, 0, 0, 1))
        places, poses = now.places - F.pad(self.backdrop.cameras[views][:, None], (0, 1))[:, None], now.poses.long()
        sprites = torch.cat([now.rows.long() * self.fighters.poses + poses[:, :PLAYERS], poses[:, PLAYERS:]], dim=1)
        for layer in range(2 * PLAYERS):
            sheet, first = (self.fighters, 0) if layer < PLAYERS else (self.effects, PLAYERS)
            slot = first + (now.front.long() + layer + 1) % PLAYERS
            sprite, place = sprites.gather(1, slot)[:, 0], places.gather(1, slot[..., None].expand(-1, 1, 2))[:, 0]
            canvas = sheet.paint(canvas, sprite, (place - sheet.origins[sprite]).round())
        pixels = torch.lerp(canvas[:, :-1], scene, self.displays.in_front.view(-1, 1).repeat(1, 3))
        return pixels.add_(0.5).clamp_(0, 255).byte().view(-1, *self.size[::-1], 3)

    def encode(self, frames: Tensor, identities: Tensor) -> Tensor:
        check_clip(frames)
        rows = self.roster.rows(identities)
        clips = [self.describe(frames[clip], rows[clip]).side_by_side() for clip in range(len(frames))]
        times = torch.arange(1 - TIME_STRIDE, frames.shape[1], device=frames.device).clamp(min=0)
        return Description.of(torch.stack(clips)[:, times]).pack()

    def decode(self, latents: Tensor, identities: Tensor) -> Tensor:
        return self.stream(latents, self.begin(latents[:, :1], identities))[0][:, TIME_STRIDE - 1 :]

    def begin(self, latent: Tensor, identities: Tensor) -> History:
        return ()

    def stream(self, latents: Tensor, history: History) -> tuple[Tensor, History]:
        return self.stream_some(latents, history, range(TIME_STRIDE * latents.shape[1]))

    def stream_some(self, latents: Tensor, history: History, shown: Sequence[int]) -> tuple[Tensor, History]:
        described = Description.unpack(latents).side_by_side()
        described = torch.stack([described[:, frame] for frame in shown], dim=1)
        frames = in_parts(self.draw, described.flatten(0, 1))
        return torch.unflatten(frames, 0, (len(latents), -1)), ()


def overlapping(one: Tensor, other: Tensor) -> Tensor:
    """[N], of two float masks [N, H, W]."""
    return (one * other).sum(dim=(1, 2)) > 0


def widen(masks: Tensor) -> Tensor:
    """Float [N, H, W], by one pixel each way."""
    padded = F.pad(masks, (1, 1, 1, 1))
    rows = torch.maximum(torch.maximum(padded[:, 2:], padded[:, :-2]), padded[:, 1:-1])
    return torch.maximum(torch.maximum(rows[..., 2:], rows[..., :-2]), rows[..., 1:-1])


def _again(sheet: Sheet, row: Tensor, pixels: Tensor, hidden: Tensor, chosen: Tensor, before: Match) -> Match:
    """Searches what is not `hidden` in the frames that are `chosen`. The others keep the match that they had."""
    if len(chosen) == 1:
        # A graph has no branches.
        return before.where(chosen, Search(sheet, pixels * (1 - hidden[:, None])).best(row))
    if not len(some := chosen.nonzero()[:, 0]):
        return before
    found = Search(sheet, pixels.index_select(0, some).mul_(1 - hidden.index_select(0, some)[:, None])).best(row)
    return Match._make(old.index_copy(0, some, new) for old, new in zip(before, found, strict=True))


def _follow(places: Tensor, poses: Tensor) -> tuple[Tensor, Tensor]:
    """Of frames [T]. A fighter that is not seen stays where it was, and an effect stays with its first player."""
    shown = (poses > 0)[..., None]
    frames = torch.arange(len(places), device=places.device)[:, None, None]
    seen = (frames * shown[:, :PLAYERS]).cummax(dim=0).values
    fighters, before = places[:, :PLAYERS].gather(0, seen.expand(-1, -1, 2)), None
    effects, numbers = [], []
    for frame in range(len(places)):
        found, there, pose = places[frame, PLAYERS:], shown[frame, PLAYERS:], poses[frame, PLAYERS:]
        before = fighters[frame] if before is None else before
        swap = ((found - before.flip(0)).abs() * there).sum() < ((found - before).abs() * there).sum()
        found, there, pose = (torch.where(swap, part.flip(0), part) for part in (found, there.float(), pose))
        effects.append(before := torch.where(there > 0, found, fighters[frame]))
        numbers.append(pose)
    return torch.cat([fighters, torch.stack(effects)], dim=1), torch.cat([poses[:, :PLAYERS], torch.stack(numbers)], 1)
