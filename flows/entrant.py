"""The engine that is to be scored, with its teacher and its parameters where its workspace has them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..episodes.errors import WanToFightError
from ..models.building import for_play
from ..models.bundle import Bundle
from ..models.streaming import Streamer
from ..models.weights import best_device
from . import paths
from .engines import find_bundle
from .kept import bundle_id
from .naming import run_name, trained_values
from .params import leaves
from .stages.context import Context
from .stages.networks import load_codec, load_transformer
from .workspace import params_for


@dataclass(frozen=True)
class Entrant:
    name: str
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
            name = (
                root.name if root.parent.name == paths.KEPT.name else f"{bundle.cast.game.name}-{bundle_id(folder)[:8]}"
            )
            return cls(name, bundle, "A bundle has no teacher. Name the workspace that trained it.", parameters)
        params = params_for(root, None)
        parameters = trained_values(root, params) | parameters
        name = run_name(parameters)
        try:
            context = Context(root, params, root / paths.WORK)
            networks = load_codec(context, paths.CODEC), load_transformer(context, paths.TEACHER)
        except WanToFightError as error:
            return cls(name, bundle, str(error), parameters)
        sampler = streamer.sampler.many_steps(teacher_steps, streamer.transformer.config.shift)
        return cls(name, bundle, for_play(Streamer(*networks, sampler), best_device()), parameters)
