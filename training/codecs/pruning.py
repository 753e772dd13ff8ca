"""A codec's smaller decoder (paper, 3.2.1, stage 3)."""

from typing import cast

from torch import Tensor, nn

from ...models.codecs.building import new_codec
from ...models.codecs.config import CodecConfig, NetworkCodecConfig
from ...models.codecs.parts import Residual
from ...models.codecs.wan.decoder import WanDecoder
from ...models.codecs.wan.pruning import prune_into
from ..config import DecoderTraining
from .reconstruction import Grid


def shrunk_config(codec: CodecConfig, config: DecoderTraining) -> CodecConfig:
    if not isinstance(codec, NetworkCodecConfig):
        return codec
    if config.kind == "light":
        return codec.model_copy(update={"kind": "wan_light", "decoder_hidden": config.light_width})
    return codec.model_copy(update={"decoder_hidden": max(round(codec.decoder_hidden * config.keep), 1)})


def shrink_decoder(codec: Grid, config: DecoderTraining) -> Grid:
    """A copy with the same encoder, and a decoder that is pruned or, for the light one, new."""
    pruned = new_codec(shrunk_config(codec.config, config), codec.size).to(codec.device)
    pruned.load_state_dict(
        {name: tensor for name, tensor in codec.state_dict().items() if not name.startswith("decoder.")}, False
    )
    if isinstance(pruned.decoder, WanDecoder) and isinstance(codec.decoder, WanDecoder):
        prune_into(pruned.decoder, codec.decoder)
    elif config.kind == "pruned":
        pruned.decoder.load_state_dict(
            _pruned_weights(codec.decoder, cast(NetworkCodecConfig, pruned.config).decoder_hidden)
        )
    return cast(Grid, pruned)


def _pruned_weights(decoder: nn.Module, hidden: int) -> dict[str, Tensor]:
    """Each block keeps the `hidden` channels with the largest weights."""
    weights = decoder.state_dict()
    for name, block in decoder.named_modules():
        if isinstance(block, Residual):
            importance = block.expand.weight.flatten(1).norm(dim=1) * block.project.weight.flatten(1).norm(dim=0)
            kept = importance.topk(hidden).indices.sort().values
            weights[f"{name}.expand.weight"] = block.expand.weight[kept]
            weights[f"{name}.expand.bias"] = weights[f"{name}.expand.bias"][kept]
            weights[f"{name}.project.weight"] = block.project.weight[:, kept]
    return weights
