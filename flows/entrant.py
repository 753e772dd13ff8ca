"""The engine that is to be scored, with its teacher and its parameters where its workspace has them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..episodes.errors import WanToFightError
from ..episodes.yaml_file import read_yaml
from ..models.building import for_play
from ..models.bundle import Bundle
from ..models.streaming import Streamer
from ..models.weights import best_device
from . import paths
from .engines import find_bundle
from .params import leaves
from .stages.context import Context
from .stages.networks import load_codec, load_transformer
from .workspace import params_for

_TRAINED_BY = (
    "recordings",
    "policy",
    "playback",
    "identities",
    "backbone",
    "codec",
    "bidirectional",
    "causal",
    "distill",
    "decoder",
)


@dataclass(frozen=True)
class Entrant:
    bundle: Bundle
    teacher: Streamer | str
    """Or why there is none."""
    parameters: dict[str, Any]

    @classmethod
    def of(cls, source: Path, teacher_steps: int) -> "Entrant":
        folder = find_bundle(source).resolve()
        bundle, root = Bundle.load(folder, best_device()), folder.parent
        streamer = bundle.streamer
        own = {"transformer": streamer.transformer.config, "sampler": streamer.sampler}
        parameters = dict(leaves({name: config.model_dump(mode="json") for name, config in own.items()}))
        if folder != root / paths.ENGINE or not (root / paths.PARAMS).is_file():
            return cls(bundle, "A bundle has no teacher. Name the workspace that trained it.", parameters)
        params = params_for(root, None)
        parameters = params.flat() | _as_trained(root) | parameters
        try:
            context = Context(root, params, root / paths.WORK)
            networks = load_codec(context, paths.CODEC), load_transformer(context, paths.TEACHER)
        except WanToFightError as error:
            return cls(bundle, str(error), parameters)
        sampler = streamer.sampler.many_steps(teacher_steps, streamer.transformer.config.shift)
        return cls(bundle, for_play(Streamer(*networks, sampler), best_device()), parameters)


def _as_trained(root: Path) -> dict[str, Any]:
    """What DVC recorded, since params.yaml may have been edited after training."""
    stages = read_yaml(root / paths.LOCK).get("stages", {}) if (root / paths.LOCK).exists() else {}
    recorded = (stages[name].get("params", {}).get(str(paths.PARAMS), {}) for name in _TRAINED_BY if name in stages)
    return {name: value for values in recorded for name, value in leaves(values)}
