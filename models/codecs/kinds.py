"""The config of any kind of codec, chosen by its `kind`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from .blocks.config import BlockConfig
from .config import CodecConfig
from .layered.config import LayeredConfig
from .sprites.config import SpriteConfig
from .wan.config import WanConfig

KINDS: dict[str, type[CodecConfig]] = {
    "blocks": BlockConfig,
    "layered": LayeredConfig,
    "sprites": SpriteConfig,
    "wan": WanConfig,
    "wan_light": WanConfig,
}


def _of_its_kind(values: Any) -> Any:
    if not isinstance(values, Mapping):
        return values
    if str(values.get("kind")) not in KINDS:
        raise ValueError("kind must be 'blocks', 'layered' or 'wan'")
    return KINDS[values["kind"]].model_validate(values)


AnyCodecConfig = Annotated[SerializeAsAny[CodecConfig], BeforeValidator(_of_its_kind)]


def foreign_names(values: Mapping[str, Any]) -> set[str]:
    """Those of a stored config that belong to other kinds. Until format 5, every config had them all."""
    every = {name for config in KINDS.values() for name in config.model_fields}
    return (every - KINDS.get(str(values.get("kind")), CodecConfig).model_fields.keys()) & values.keys()
