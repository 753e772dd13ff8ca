"""The layered codec. For each frame, a latent holds the fighters, their projectiles, the scene and the gauges' levels.

A block codec must learn a fighter's look again at every place, and its transformer must learn to move pixels, which
leaves nothing of a short run for combat. Here a step is an addition, and a hit is a gauge that moves on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ....episodes.frames import Size
from ...config import CHUNK_LATENTS, TIME_STRIDE
from ..interface import History, VideoCodec, check_clip
from ..parts import in_parts, look_of
from .backdrop import Backdrop
from .bounds import Bounds
from .config import LayeredConfig
from .description import UNITS_ACROSS, Description, ages_of
from .gauges import TOLERANCE, Gauges
from .networks import LayerDecoder, LayerEncoder
from .palettes import Palettes, colours_of, rough_places
from .projectiles import Projectiles
from .scenery import Scenery

PIXEL_SCALE = 64
_FRAMES_AT_ONCE = 32


class Layers(NamedTuple):
    """Frames [N, H, W, 3], held against the backdrop."""

    cameras: Tensor
    """[N], in pixels."""
    beats: Tensor
    backdrops: Tensor
    """[N, 3, H, W], as the decoder draws."""
    changes: Tensor
    """What the frames add to those, outside the gauges."""
    distances: Tensor
    """[N, H, W]: the size of that change in levels of 255, beyond what is tolerated."""
    colours: Tensor
    """[N, H, W]: the number of each pixel's colour."""


class LayeredCodec(VideoCodec):
    config: LayeredConfig
    clip_stride = 1
    encoder: LayerEncoder
    decoder: LayerDecoder
    outside_gauges: Tensor

    def __init__(self, config: LayeredConfig, size: Size) -> None:
        super().__init__(config, size)
        self.backdrop, self.gauges, self.scenery = Backdrop(size), Gauges(), Scenery(size)
        self.palettes, self.projectiles, self.bounds = Palettes(), Projectiles(size), Bounds()
        self.encoder, self.decoder = LayerEncoder(config, size), LayerDecoder(config, size)
        self.register_buffer("outside_gauges", torch.ones(size[1], size[0]))
        self.unit = size[0] / UNITS_ACROSS

    def pixels(self, frames: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] -> [N, 3, H, W], as the decoder draws them."""
        return frames.permute(0, 3, 1, 2).contiguous() / PIXEL_SCALE

    def layers(self, frames: Tensor) -> Layers:
        cameras, beats = self.backdrop.locate(frames)
        backdrops = self.pixels(self.backdrop.draw(cameras, beats))
        changes = self.pixels(frames).sub_(backdrops).mul_(self.outside_gauges)
        distances = changes.abs().amax(dim=1).mul_(PIXEL_SCALE).sub_(TOLERANCE).clamp_(min=0)
        return Layers(cameras, beats, backdrops, changes, distances, colours_of(frames))

    def covers(self, layers: Layers, looks: Tensor) -> tuple[Tensor, Tensor]:
        """How much of each pixel is each fighter's, [N, players, H, W], and a projectile's, [N, 1, H, W]."""
        covers = self.palettes.covers(layers.colours, layers.distances, looks)
        if not len(self.projectiles.sprites):
            return covers, torch.zeros_like(covers[:, :1])
        return covers, self.projectiles.cover(layers.colours, layers.distances)[:, None]

    def describe(self, layers: Layers, covers: Tensor, thrown: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The fighters' places in the screen's pixels, their poses, and the scene."""
        places, poses = self.encoder(covers, rough_places(covers, self.encoder.window))
        in_front = self.scenery.in_front(layers.changes, layers.backdrops, layers.distances)
        return places, poses, self.scenery.describe(in_front, covers.sum(dim=1, keepdim=True) + thrown)

    def draw(self, backdrops: Tensor, places: Tensor, poses: Tensor, scene: Tensor, looks: Tensor) -> Tensor:
        """The other way, but for the gauges and projectiles, and as `pixels` gives frames."""
        pixels: Tensor = self.decoder(self.scenery.draw(scene, backdrops), places, poses, looks)
        return pixels

    def encode(self, frames: Tensor, identities: Tensor) -> Tensor:
        check_clip(frames)
        flat, looks = frames.flatten(0, 1), look_of(identities).repeat_interleave(frames.shape[1], dim=0)
        pieces = zip(*(torch.split(whole, _FRAMES_AT_ONCE) for whole in (flat, looks)), strict=True)
        moving = frames.shape[1] > 1 and len(self.projectiles.sprites) > 0
        places, poses, scene, cameras, beats, levels, *spots = (
            torch.unflatten(torch.cat(part), 0, frames.shape[:2])
            for part in zip(*(self._read(some, theirs, moving) for some, theirs in pieces), strict=True)
        )
        view = torch.stack([cameras, torch.zeros_like(cameras)], dim=-1)[..., None, :]
        # A lone frame does not show whose a projectile is or where it flies, so a match starts with none.
        thrown = places.new_zeros(*places.shape[:-1], 3)
        if moving:
            thrown = torch.stack(list(map(self.projectiles.follow, spots[0] + view, places + view)))
        flights, headings = torch.split(thrown, [2, 1], dim=-1)
        ages = ages_of(levels, levels[:, :1], self.gauges.first_ages.expand_as(levels[:, :1]) - 1)
        fighters = self.centred(places + view), poses, self.centred(flights) * headings.abs(), headings
        parts = (*fighters, cameras[..., None] / self.unit, beats[..., None], scene, levels, ages)
        times = torch.arange(1 - TIME_STRIDE, frames.shape[1]).clamp(min=0)
        return Description._make(part[:, times] for part in parts).pack()

    def _read(self, frames: Tensor, looks: Tensor, with_projectiles: bool) -> tuple[Tensor, ...]:
        covers, thrown = self.covers(layers := self.layers(frames), looks)
        spots = [self.projectiles.sight(thrown[:, 0])] if with_projectiles else []
        return *self.describe(layers, covers, thrown), layers.cameras, layers.beats, self.gauges.read(frames), *spots

    def centred(self, places: Tensor) -> Tensor:
        """From pixels to a latent's units."""
        return (places - places.new_tensor(self.size) / 2) / self.unit

    def decode(self, latents: Tensor, identities: Tensor) -> Tensor:
        return self.stream(latents, self.begin(latents[:, :1], identities))[0][:, TIME_STRIDE - 1 :]

    def begin(self, latent: Tensor, identities: Tensor) -> History:
        return look_of(identities), latent.repeat(1, CHUNK_LATENTS, 1, 1, 1)

    def last_chunk(self, history: History) -> Tensor:
        return history[1]

    def stream(self, latents: Tensor, history: History) -> tuple[Tensor, History]:
        return self._stream(latents, history, slice(None))

    def stream_some(self, latents: Tensor, history: History, shown: Sequence[int]) -> tuple[Tensor, History]:
        return self._stream(latents, history, list(shown))

    def _stream(self, latents: Tensor, history: History, shown: slice | list[int]) -> tuple[Tensor, History]:
        looks, before = history
        now = self.bounds.keep_within(Description.unpack(latents), Description.unpack(before))
        cameras = self.backdrop.cameras[self.backdrop.nearest(now.camera * self.unit)]
        now = now._replace(camera=cameras / self.unit, beat=now.beat % len(self.backdrop.loop))
        parts = [part[:, shown].flatten(0, 1) for part in now]
        frames = in_parts(self._frames, looks.repeat_interleave(len(parts[0]) // len(latents), dim=0), *parts)
        last = torch.cat([before, now.pack()], dim=1)[:, -CHUNK_LATENTS:]
        return torch.unflatten(frames, 0, (len(latents), -1)), (looks, last)

    def _frames(self, looks: Tensor, *parts: Tensor) -> Tensor:
        now = Description._make(parts)
        places, flights = (
            (on - now.view) * self.unit + on.new_tensor(self.size) / 2 for on in (now.places, now.flights)
        )
        backdrops = self.pixels(self.backdrop.draw(now.camera[:, 0] * self.unit, now.beat[:, 0]))
        pixels = self.draw(backdrops, places, now.poses, now.scene, looks)
        pixels = self.projectiles.paint(pixels, flights, now.headings[..., 0]) * PIXEL_SCALE
        frames = pixels.round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1).contiguous()
        return self.gauges.paint(frames, now.levels)
