"""The engine that is to be scored, with its teacher and its parameters where its workspace has them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...episodes.errors import WanToFightError
from ...models.building import for_play
from ...models.bundle import Bundle
from ...models.config import bundle_id
from ...models.streaming import Streamer
from ...models.weights import best_device
from ...training.adapters import merged
from ..tracking.engines import find_bundle
from ..workspace import paths
from ..workspace.naming import run_name, trained_values
from ..workspace.params import leaves
from ..workspace.workspace import params_for
from .context import Context
from .encoding import load_codec
from .networks import load_transformer


@dataclass(frozen=True)
class Candidate:
    name: str
    bundle: Bundle
    teacher: Streamer | str
    """Or why there is none."""
    parameters: dict[str, Any]

    @classmethod
    def of(cls, source: Path, teacher_steps: int) -> "Candidate":
        folder = find_bundle(source).resolve()
        bundle, root = Bundle.open(folder), folder.parent
        header = bundle.header
        configs = {"transformer": header.transformer, "sampler": header.sampler}
        parameters = dict(leaves({name: config.model_dump(mode="json") for name, config in configs.items()}))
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
            networks = load_codec(context, paths.CODEC), merged(load_transformer(context, paths.TEACHER))
        except WanToFightError as error:
            return cls(name, bundle, str(error), parameters)
        sampler = header.sampler.many_steps(teacher_steps, header.transformer.shift)
        return cls(name, bundle, for_play(Streamer(*networks, sampler), best_device()), parameters)
