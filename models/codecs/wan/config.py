"""The parameters of Wan's VAE. `width` and `decoder_hidden` are the base widths of its encoder and decoder."""

from typing import ClassVar, Literal

from ..config import GridCodecConfig, Usage


class WanConfig(GridCodecConfig):
    kind: Literal["wan", "wan_light"]
    """The second is in a bundle whose decoder is the light one."""

    is_light: ClassVar[bool] = False

    def check(self, usage: Usage) -> None:
        if self.decoder_hidden != self.width:
            raise ValueError("Wan's VAE has one base width, so codec_model.decoder_hidden must equal codec_model.width")
        if usage.longest_clip_frames > usage.first_clip_frames:
            raise ValueError("Wan's VAE encodes clips of bidirectional.frames, so no later stage's can be longer")
