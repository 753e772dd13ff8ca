"""How the transformer reads and writes a grid of latents with displays. Patches are denoised, and pictures chosen."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ...episodes.frames import Size
from ..config import TIME_STRIDE
from ..tokens import Inputs, PatchTokens, Prediction
from ..transformer_config import TransformerConfig
from .config import GridCodecConfig
from .displays import Displays
from .overlay import pictures_in, with_pictures
from .picture_choice import PictureChoice

_EVENT_WIDTH, _DISPLAY_WEIGHT = 20, 0.2


class _DisplayHead(nn.Module):
    """Every token is told the pictures, and any may report an event, as the one where a blow lands does."""

    def __init__(self, displays: int, width: int) -> None:
        super().__init__()
        self.choice = PictureChoice(displays)
        self.told = nn.Linear(displays * self.choice.width, width, bias=False)
        self.events = nn.Linear(width, TIME_STRIDE * _EVENT_WIDTH)
        self.outputs = nn.Linear(_EVENT_WIDTH, displays * self.choice.outputs)
        # So a pretrained transformer begins as it was.
        for parameter in (self.told.weight, *self.outputs.parameters()):
            nn.init.zeros_(parameter)

    def read(self, last: Tensor) -> Tensor:
        """Pictures [B, L, 1, displays] -> [B, L, 1, width]."""
        told: Tensor = self.told(self.choice.read(last).flatten(-2).type_as(self.told.weight))
        return told

    def odds(self, tokens: Tensor, last: Tensor) -> Tensor:
        events = self.events(tokens)
        loudest = torch.unflatten((events * events.softmax(dim=2)).sum(dim=2), -1, (TIME_STRIDE, -1))
        return self.choice.odds(torch.unflatten(self.outputs(loudest).float(), -1, (last.shape[-1], -1)), last)


class OverlayTokens(PatchTokens):
    chooses = True

    def __init__(self, config: TransformerConfig, codec: GridCodecConfig, size: Size) -> None:
        super().__init__(config, codec.channels, codec.cells(size, config.patch))
        self.codec, self.size, self.displays = codec, size, _DisplayHead(codec.displays, config.width)

    def adopt(self, codec_weights: Mapping[str, Tensor]) -> None:
        tables = nn.ModuleDict({"displays": (displays := Displays(self.codec.displays, self.size))})
        tables.load_state_dict({name: codec_weights[name] for name in tables.state_dict()})
        self.displays.choice.adopt(displays)

    def denoised(self, latents: Tensor) -> Tensor:
        return latents[:, :, : self.codec.channels]

    def read(self, inputs: Inputs) -> Tensor:
        return super().read(inputs) + self.displays.read(self._last(inputs.previous))

    def write(self, tokens: Tensor, inputs: Inputs) -> Prediction:
        odds = self.displays.odds(tokens, last := self._last(inputs.previous))
        clean = with_pictures(super().write(tokens, inputs).clean, self.displays.choice.choose(odds, last))
        return Prediction(clean, (), (odds,))

    def error(self, predicted: Prediction, target: Tensor, levels: Tensor, previous: Tensor, motion: float) -> Tensor:
        pictures = self.displays.choice.error(predicted.odds[0], self._pictures(target), self._last(previous))
        return super().error(predicted, target, levels, previous, motion) + _DISPLAY_WEIGHT * pictures

    def divergence(self, student: Prediction, teacher: Prediction) -> Tensor:
        return self.codec.displays * self.displays.choice.divergence(student.odds[0], teacher.odds[0])

    def _pictures(self, latents: Tensor) -> Tensor:
        return pictures_in(latents, self.codec.channels, self.codec.displays)

    def _last(self, previous: Tensor) -> Tensor:
        """[B, L, 1, displays]: what the chunk before each latent's ended with, which has no noise or damage."""
        return self._pictures(previous[:, :, -1])[:, :, -1:]
