"""Reads and writes the YAML files that people edit."""

from copy import deepcopy
from functools import lru_cache
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from .errors import WanToFightError
from .stored import atomic

_MOST_BYTES = 256 << 10


# A flow asks for its parameters and graph hundreds of times, and copying is several times faster than parsing.
@lru_cache(maxsize=8)
def _parsed(text: bytes) -> object:
    return YAML().load(text)


def read_yaml(path: Path) -> CommentedMap:
    """The file's mapping, with its comments kept for writing back."""
    if path.stat().st_size > _MOST_BYTES:
        raise WanToFightError(f"{path} is over the limit of {_MOST_BYTES >> 10} KB for a YAML file.")
    try:
        document = deepcopy(_parsed(path.read_bytes()))
    except YAMLError as error:
        raise WanToFightError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, CommentedMap):
        raise WanToFightError(f"{path} must hold `name: value` lines.")
    return document


def write_yaml(path: Path, document: object) -> None:
    yaml = YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width = _MOST_BYTES
    with atomic(path) as partial:
        yaml.dump(document, partial)
