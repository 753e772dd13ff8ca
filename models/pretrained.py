"""Reads Wan2.1-T2V in the diffusers layout, from the Hugging Face Hub or a folder, into this project's names."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from einops import rearrange
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.errors import WanToFightError
from .codecs.wan.codec import LAYOUT
from .codecs.wan.config import WanConfig
from .config import TEXT_TOKENS, TransformerConfig
from .transformer import Transformer, is_control

_RENAMED = {
    r"^patch_embedding": "embed",
    r"^condition_embedder\.time_embedder\.linear_1": "time.0",
    r"^condition_embedder\.time_embedder\.linear_2": "time.2",
    r"^condition_embedder\.time_proj": "time_projection.1",
    r"^condition_embedder\.text_embedder\.linear_1": "text.0",
    r"^condition_embedder\.text_embedder\.linear_2": "text.2",
    r"^scale_shift_table": "head_modulation",
    r"^proj_out": "head",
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
        if name == "embed.weight":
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
    _, tensors = _read(source, "transformer", diffusers_config(config, channels))
    return convert_transformer(tensors) | {"prompt": encode_prompt(source, prompt)}


def read_vae(source: str, config: WanConfig) -> dict[str, Tensor]:
    """The state of a `WanCodec`."""
    settings, tensors = _read(source, "vae", {"base_dim": config.width, "z_dim": config.channels, **LAYOUT})
    statistics = {"mean": settings["latents_mean"], "deviation": settings["latents_std"]}
    return {re.sub("^post_", "decoder.post_", name): tensor for name, tensor in tensors.items()} | {
        name: torch.tensor(values).view(-1, 1, 1) for name, values in statistics.items()
    }


@torch.no_grad()
def encode_prompt(source: str, prompt: str) -> Tensor:
    """[1, 512, text_width], padded with zeros as Wan's is. In bfloat16 the encoder takes 11 GB."""
    import transformers

    library: Any = transformers
    folders = [_folder(source, part) for part in ("tokenizer", "text_encoder")]
    try:
        tokenizer = library.AutoTokenizer.from_pretrained(folders[0])
        encoder = library.UMT5EncoderModel.from_pretrained(folders[1], dtype=torch.bfloat16, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise _unreadable(source, "text encoder", error) from None
    tokens = tokenizer(" ".join(prompt.split()), truncation=True, max_length=TEXT_TOKENS, return_tensors="pt").input_ids
    return F.pad(encoder(tokens).last_hidden_state.float(), (0, 0, 0, TEXT_TOKENS - tokens.shape[1]))


def _folder(source: str, part: str) -> Path:
    from huggingface_hub import snapshot_download

    if Path(source).expanduser().is_dir():
        return Path(source).expanduser() / part
    try:
        return Path(snapshot_download(source, allow_patterns=[f"{part}/*"])) / part
    except (OSError, ValueError) as error:
        raise _unreadable(source, part, error) from None


def _read(source: str, part: str, wanted: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    folder = _folder(source, part)
    try:
        settings = json.loads((folder / "config.json").read_bytes())
        for name, value in wanted.items():
            if settings.get(name) != value:
                raise ValueError(f"its {name} is {settings.get(name)}, but the parameters call for {value}")
        if not (files := sorted(folder.glob("*.safetensors"))):
            raise ValueError("it has no safetensors file")
        return settings, {name: tensor for file in files for name, tensor in load_file(file).items()}
    except (OSError, ValueError, SafetensorError) as error:
        raise _unreadable(source, part, error) from None


def _unreadable(source: str, part: str, error: Exception) -> WanToFightError:
    return WanToFightError(
        f"The {part} of {source!r} cannot be used: {str(error).strip().splitlines()[0].rstrip('.')}. "
        "pretrained.model takes the name or the folder of a Wan2.1-T2V model in the diffusers layout."
    )
