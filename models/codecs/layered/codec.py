"""The layered codec. For each frame, a latent holds the fighters' places and poses, the scene and the gauges' levels.

A block codec must learn a fighter's look again at every place, and its transformer must learn to move pixels, which
leaves nothing of a short run for combat. Here a step is an addition, and a hit is a gauge that moves on.
"""

import torch
from torch import Tensor

from ....episodes.frames import Size
from ...config import CHUNK_LATENTS, TIME_STRIDE
from ..interface import History, VideoCodec, check_clip
from ..parts import in_parts, look_of
from .bounds import Bounds
from .config import LayeredConfig
from .description import LONGEST_AGE, UNITS_ACROSS, Description, ages_of
from .gauges import TOLERANCE, Gauges
from .networks import LayerDecoder, LayerEncoder
from .palettes import Palettes, rough_places
from .scenery import Scenery

PIXEL_SCALE = 64
_FRAMES_AT_ONCE = 32


class LayeredCodec(VideoCodec):
    config: LayeredConfig
    clip_stride = 1
    encoder: LayerEncoder
    decoder: LayerDecoder
    mean_scene: Tensor
    outside_gauges: Tensor

    def __init__(self, config: LayeredConfig, size: Size) -> None:
        super().__init__(config, size)
        self.gauges, self.palettes, self.scenery = Gauges(), Palettes(), Scenery(size)
        self.bounds = Bounds()
        self.encoder, self.decoder = LayerEncoder(config, size), LayerDecoder(config, size)
        self.register_buffer("mean_scene", torch.zeros(3, size[1], size[0]))
        self.register_buffer("outside_gauges", torch.ones(size[1], size[0]))

    def pixels(self, frames: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] -> [N, 3, H, W], as the decoder draws them."""
        return frames.permute(0, 3, 1, 2).contiguous() / PIXEL_SCALE

    def changes(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """What the frames add to the mean scene outside the gauges, and each pixel's distance from it in levels."""
        changes = self.pixels(frames).sub_(self.mean_scene).mul_(self.outside_gauges)
        return changes, (PIXEL_SCALE * changes.abs().amax(dim=1) - TOLERANCE).clamp_(min=0)

    def describe(self, frames: Tensor, looks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """uint8 [N, H, W, 3] -> places in pixels, poses and the scene."""
        changes, distances = self.changes(frames)
        covers = self.palettes.covers(frames, distances, looks)
        places, poses = self.encoder(covers, rough_places(covers, self.encoder.window))
        return places, poses, self.scenery.describe(changes, covers)

    def draw(self, places: Tensor, poses: Tensor, scene: Tensor, looks: Tensor) -> Tensor:
        """The other way, but for the gauges, and as `pixels` gives frames."""
        pixels: Tensor = self.decoder(self.scenery.draw(scene).add_(self.mean_scene), places, poses, looks)
        return pixels

    def encode(self, frames: Tensor, identities: Tensor) -> Tensor:
        check_clip(frames)
        flat, looks = frames.flatten(0, 1), look_of(identities).repeat_interleave(frames.shape[1], dim=0)
        parts = [
            (*self.describe(some, their_looks), self.gauges.read(some))
            for some, their_looks in zip(*(torch.split(whole, _FRAMES_AT_ONCE) for whole in (flat, looks)), strict=True)
        ]
        times = torch.arange(1 - TIME_STRIDE, frames.shape[1]).clamp(min=0)
        places, poses, scene, levels = (
            torch.unflatten(torch.cat(part), 0, frames.shape[:2])[:, times] for part in zip(*parts, strict=True)
        )
        ages = ages_of(levels, levels[:, :1], torch.full_like(levels[:, :1], LONGEST_AGE))
        return Description(self.centred(places), poses, scene, levels, ages).pack()

    def centred(self, places: Tensor) -> Tensor:
        """From pixels to a latent's units."""
        return (places - places.new_tensor(self.size) / 2) * (UNITS_ACROSS / self.size[0])

    def decode(self, latents: Tensor, identities: Tensor) -> Tensor:
        return self.stream(latents, self.begin(latents[:, :1], identities))[0][:, TIME_STRIDE - 1 :]

    def begin(self, latent: Tensor, identities: Tensor) -> History:
        return look_of(identities), latent.repeat(1, CHUNK_LATENTS, 1, 1, 1)

    def last_chunk(self, history: History) -> Tensor:
        return history[1]

    def stream(self, latents: Tensor, history: History) -> tuple[Tensor, History]:
        latents = self.bounds.keep_within(latents, history[1])
        places, poses, scene, levels, _ = (part.flatten(0, 1) for part in Description.unpack(latents))
        looks = history[0].repeat_interleave(latents.shape[1] * TIME_STRIDE, dim=0)
        places = places * (self.size[0] / UNITS_ACROSS) + places.new_tensor(self.size) / 2
        frames = in_parts(self._frames, places, poses, scene, looks)
        last = torch.cat([history[1], latents], dim=1)[:, -CHUNK_LATENTS:]
        return torch.unflatten(self.gauges.paint(frames, levels), 0, (len(latents), -1)), (history[0], last)

    def _frames(self, places: Tensor, poses: Tensor, scene: Tensor, looks: Tensor) -> Tensor:
        pixels = self.draw(places, poses, scene, looks) * PIXEL_SCALE
        return pixels.round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1).contiguous()
