"""Reads Wan2.1-T2V's transformer into this project's names, and encodes its prompt."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.errors import WanToFightError
from .codecs.wan.pretrained import part_folder, read_part, unreadable
from .config import TEXT_TOKENS
from .transformer import Transformer, is_control
from .transformer_config import TransformerConfig

_RENAMED = {
    r"^patch_embedding": "tokens.embed",
    r"^condition_embedder\.time_embedder\.linear_1": "time.0",
    r"^condition_embedder\.time_embedder\.linear_2": "time.2",
    r"^condition_embedder\.time_proj": "time_projection.1",
    r"^condition_embedder\.text_embedder\.linear_1": "text.0",
    r"^condition_embedder\.text_embedder\.linear_2": "text.2",
    r"^scale_shift_table": "head_modulation",
    r"^proj_out": "tokens.head",
    r"\.scale_shift_table": ".modulation",
    r"\.attn1\.": ".attention.",
    r"\.attn2\.": ".text.",
    r"\.norm2\.": ".text.norm.",
    r"\.to_q\.": ".query.",
    r"\.to_k\.": ".key.",
    r"\.to_v\.": ".value.",
    r"\.to_out\.0\.": ".out.",
    r"\.norm_q\.": ".query_norm.",
    r"\.norm_k\.": ".key_norm.",
    r"\.ffn\.net\.0\.proj": ".feed_forward.0",
    r"\.ffn\.net\.2": ".feed_forward.2",
}
_OUTPUTS = re.compile(r"\.site\.(.*\.)?(out|current|placement)\.")
"""The layers through which a control module adds to the stream."""


def diffusers_config(config: TransformerConfig, channels: int) -> dict[str, Any]:
    """The arguments of the `WanTransformer3DModel` that has this shape."""
    return {
        "patch_size": [1, *config.patch[::-1]],
        "num_attention_heads": config.heads,
        "attention_head_dim": config.width // config.heads,
        "num_layers": config.blocks,
        "ffn_dim": config.feed_forward,
        "text_dim": config.text_width,
        "in_channels": channels,
        "out_channels": channels,
        "freq_dim": 256,
        "eps": 1e-6,
    }


def convert_transformer(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    converted = {}
    for name, tensor in tensors.items():
        for pattern, replacement in _RENAMED.items():
            name = re.sub(pattern, replacement, name)
        if name == "tokens.embed.weight":
            tensor = rearrange(tensor, "width c 1 y x -> width (y x c)")
        converted[name] = tensor.transpose(0, 1) if name.endswith("modulation") else tensor
    return converted


def adopt_backbone(model: Transformer, backbone: Mapping[str, Tensor]) -> None:
    """Load Wan's weights, and make the control modules add nothing until they have learnt to."""
    try:
        missing, unknown = model.load_state_dict(backbone, strict=False)
    except RuntimeError as error:
        missing, unknown = [], [str(error).splitlines()[1].strip()]
    if faults := [*unknown, *(name for name in missing if not is_control(name))]:
        raise WanToFightError(f"The pretrained model is not a Wan2.1 text-to-video model of this shape: {faults[0]}")
    for name, parameter in model.named_parameters():
        if _OUTPUTS.search(name):
            nn.init.zeros_(parameter)


def read_backbone(source: str, prompt: str, config: TransformerConfig, channels: int) -> dict[str, Tensor]:
    """The transformer's weights, with the encoded prompt."""
    _, tensors = read_part(source, "transformer", diffusers_config(config, channels))
    return convert_transformer(tensors) | {"prompt": encode_prompt(source, prompt)}


@torch.no_grad()
def encode_prompt(source: str, prompt: str) -> Tensor:
    """[1, 512, text_width], padded with zeros as Wan's is. In bfloat16 the encoder takes 11 GB."""
    import transformers

    library: Any = transformers
    folders = [part_folder(source, part) for part in ("tokenizer", "text_encoder")]
    try:
        tokenizer = library.AutoTokenizer.from_pretrained(folders[0])
        encoder = library.UMT5EncoderModel.from_pretrained(folders[1], dtype=torch.bfloat16, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise unreadable(source, "text encoder", error) from None
    tokens = tokenizer(" ".join(prompt.split()), truncation=True, max_length=TEXT_TOKENS, return_tensors="pt").input_ids
    return F.pad(encoder(tokens).last_hidden_state.float(), (0, 0, 0, TEXT_TOKENS - tokens.shape[1]))
