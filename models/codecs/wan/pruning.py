"""Structural pruning of Wan's decoder (paper, 3.2.1): every set of channels keeps its most important ones."""

from collections import defaultdict

import torch
from torch import Tensor

from .decoder import Channels, Conv2d, Conv3d, Norm, WanDecoder


def _importance(decoder: WanDecoder) -> dict[Channels, Tensor]:
    """How strongly a channel is written, times how strongly it is read. Each layer has an equal say."""
    written: dict[Channels, Tensor] = defaultdict(lambda: torch.zeros(()))
    read, gain = written.copy(), None
    for layer in decoder.modules():
        if isinstance(layer, Norm):
            # In this decoder a norm is always followed by the convolution that reads it.
            gain = layer.gamma.flatten().square()
        elif isinstance(layer, Conv2d | Conv3d):
            squares = layer.weight.square().flatten(2).sum(dim=2) * (1 if gain is None else gain)
            squares, gain = squares / squares.sum(), None
            written[layer.writes] = written[layer.writes] + squares.sum(dim=1).view(-1, layer.writes.size).sum(dim=0)
            read[layer.reads] = read[layer.reads] + squares.sum(dim=0)
    return {channels: written[channels] * read[channels] for channels in {*written} & {*read}}


@torch.no_grad()
def prune_into(small: WanDecoder, large: WanDecoder) -> None:
    """Fill `small`, which has a lower base width, with the weights of the channels that matter most in `large`."""
    importance = _importance(large)

    def kept(before: Channels, after: Channels) -> Tensor:
        if before not in importance:
            return torch.arange(before.size)
        return importance[before].topk(after.size).indices.sort().values

    small.post_quant_conv.load_state_dict(large.post_quant_conv.state_dict())
    for new, old in zip(small.modules(), large.modules(), strict=True):
        if isinstance(new, Norm) and isinstance(old, Norm):
            new.gamma.copy_(old.gamma[kept(old.reads, new.reads)])
        elif isinstance(new, Conv2d | Conv3d) and isinstance(old, Conv2d | Conv3d):
            rows, columns = kept(old.writes, new.writes), kept(old.reads, new.reads)
            # A layer may write its set several times over: queries, keys and values, or two frames.
            rows = torch.cat([rows + first for first in range(0, old.out_channels, old.writes.size)])
            new.load_state_dict({"weight": old.weight[rows][:, columns], "bias": old.state_dict()["bias"][rows]})
