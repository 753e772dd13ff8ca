"""The sprite codec of stored bundles. A latent has a cell for each player's place, action, health and pose."""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from ....episodes.frames import Size
from ...config import TIME_STRIDE
from ..interface import History, VideoCodec, check_clip
from ..parts import in_parts, look_of
from .config import SpriteConfig
from .decoder import Fighters, SpriteDecoder
from .encoder import SpriteEncoder

_PIXEL_SCALE = 64
_UNITS_ACROSS, _ACTION_UNITS, _HEALTH_UNITS = 24, 2, 1.5


class SpriteCodec(VideoCodec):
    config: SpriteConfig
    encoder: SpriteEncoder
    decoder: SpriteDecoder
    mean_frame: Tensor
    latent_mean: Tensor

    def __init__(self, config: SpriteConfig, size: Size) -> None:
        super().__init__(config, size)
        self.encoder, self.decoder = SpriteEncoder(config, size), SpriteDecoder(config, size)
        self.register_buffer("mean_frame", torch.zeros(3, size[1], size[0]))
        self.register_buffer("action_names", torch.full([config.actions], -1))
        self.register_buffer("latent_mean", torch.zeros(config.channels // TIME_STRIDE))

    def pixels(self, frames: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] -> [N, 3, H, W], as the decoder draws them."""
        return frames.permute(0, 3, 1, 2).contiguous() / _PIXEL_SCALE

    def read(self, frames: Tensor, embeddings: Tensor) -> Fighters:
        """uint8 [N, H, W, 3]. What is a choice in the game is made one here, so that errors cannot creep."""
        moving = self.pixels(frames) - self.mean_frame
        sighting = self.encoder.find(moving, embeddings)
        health = torch.where(sighting.health > 0, 1.0, -1.0)
        places, actions, poses = self.encoder.describe(moving, embeddings, sighting.places, health)
        return Fighters(places.round(), F.one_hot(actions.argmax(dim=-1), self.config.actions).float(), health, poses)

    def pack(self, fighters: Fighters) -> Tensor:
        """-> one frame's share of a latent, [N, players, C / 4]."""
        places, actions, health, poses = fighters
        parts = places * (_UNITS_ACROSS / self.size[0]), _ACTION_UNITS * actions, _HEALTH_UNITS * health, poses
        return torch.cat(parts, dim=-1) - self.latent_mean

    def unpack(self, packed: Tensor) -> Fighters:
        config = self.config
        widths = [2, config.actions, config.health_steps, config.pose_width]
        places, actions, health, poses = torch.split(packed + self.latent_mean, widths, dim=-1)
        return Fighters(places * (self.size[0] / _UNITS_ACROSS), actions / _ACTION_UNITS, health / _HEALTH_UNITS, poses)

    def encode(self, frames: Tensor, identities: Tensor) -> Tensor:
        check_clip(frames)
        embeddings = look_of(identities).repeat_interleave(frames.shape[1], dim=0)
        packed = in_parts(lambda *part: self.pack(self.read(*part)), frames.flatten(0, 1), embeddings)
        packed = torch.unflatten(packed, 0, frames.shape[:2])
        padded = torch.cat([packed[:, :1].expand(-1, TIME_STRIDE - 1, -1, -1), packed], dim=1)
        return rearrange(padded, "b (l t) p c -> b l (t c) 1 p", t=TIME_STRIDE)

    def decode(self, latents: Tensor, identities: Tensor) -> Tensor:
        return self.stream(latents, self.begin(latents[:, :1], identities))[0][:, TIME_STRIDE - 1 :]

    def begin(self, latent: Tensor, identities: Tensor) -> History:
        return (look_of(identities),)

    def stream(self, latents: Tensor, history: History) -> tuple[Tensor, History]:
        packed = rearrange(latents, "b l (t c) 1 p -> (b l t) p c", t=TIME_STRIDE)
        embeddings = history[0].repeat_interleave(latents.shape[1] * TIME_STRIDE, dim=0)
        return torch.unflatten(in_parts(self._draw, packed, embeddings), 0, (len(latents), -1)), history

    def _draw(self, packed: Tensor, embeddings: Tensor) -> Tensor:
        fighters = self.unpack(packed)
        # A sprite between two pixels would be blurred.
        pixels: Tensor = self.decoder(fighters._replace(places=fighters.places.round()), embeddings)
        return (pixels * _PIXEL_SCALE).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1).contiguous()
