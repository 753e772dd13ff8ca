"""Reads and writes the YAML files that people edit."""

from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from .errors import WanToFightError
from .stored import atomic

_MOST_BYTES, _MOST_VALUES, _MOST_LEVELS = 256 << 10, 100_000, 32


# A flow asks for its parameters and graph hundreds of times, and copying is several times faster than parsing.
@lru_cache(maxsize=8)
def _parsed(text: bytes) -> object:
    document = YAML().load(text)
    # An alias counts each time that it is used, since whatever reads the document will follow it.
    level = [document]
    for _ in range(_MOST_LEVELS):
        level = list(islice(chain.from_iterable(map(_children, level)), _MOST_VALUES + 1))
        if len(level) > _MOST_VALUES:
            raise ValueError(f"its aliases stand for over {_MOST_VALUES:,} values")
    if level:
        raise RecursionError
    return document


def _children(node: object) -> Iterable[object]:
    if isinstance(node, Mapping):
        return chain(node, node.values())
    return node if isinstance(node, Collection) and not isinstance(node, str | bytes) else ()


def read_yaml(path: Path) -> CommentedMap:
    """The file's mapping, with its comments kept for writing back."""
    if path.stat().st_size > _MOST_BYTES:
        raise WanToFightError(f"{path} is over the limit of {_MOST_BYTES >> 10} KB for a YAML file.")
    try:
        document = deepcopy(_parsed(path.read_bytes()))
    except RecursionError:
        raise WanToFightError(f"{path} is nested more than {_MOST_LEVELS} levels deep.") from None
    # A value that looks like a date and is none gives a ValueError, and a list in a key a TypeError.
    except (YAMLError, ValueError, TypeError) as error:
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
