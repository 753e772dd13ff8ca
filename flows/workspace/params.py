"""params.yaml as typed values, composed of each folder's own config."""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ...agents.config import DuelConfig, OpponentConfig, RewardConfig
from ...collectors.config import GameConfig, PlaybackConfig, RecordingConfig
from ...episodes.errors import WanToFightError, explain
from ...episodes.stored import Config
from ...episodes.yaml_file import read_yaml
from ...evaluation.config import (
    EvaluationConfig,
    ExampleConfig,
    JudgeConfig,
    PerceptualConfig,
    PromotionConfig,
    ProtocolCounts,
    ReaderConfig,
    SessionConfig,
    SuiteConfig,
)
from ...models.codecs.config import Usage
from ...models.codecs.kinds import KINDS, AnyCodecConfig, foreign_names
from ...models.config import EngineConfig, IdentityConfig, PretrainedConfig
from ...models.transformer_config import SamplerConfig, TransformerConfig
from ...policy.config import PolicyConfig
from ...training.config import ClusterConfig, CodecTraining, DecoderTraining
from ...training.denoising_config import BidirectionalTraining, CausalTraining
from ...training.distillation_config import DistillationTraining
from .config import DatasetConfig, MendingConfig, OperationsConfig

TEMPLATES = Path(__file__).parents[2]
FORMAT = 8
PROFILES = Path(__file__).with_name("profiles.yaml")
_CODEC_DEFAULTS = {
    f"codec_model.{name}": field.default
    for kind in KINDS.values()
    for name, field in kind.model_fields.items()
    if not field.is_required()
}
"""params.yaml leaves out the values that only some kinds have."""


class Params(Config):
    format: Literal[8]
    profile: str
    seed: NonNegativeInt
    start_from: Annotated[str, Field(min_length=1)] | None = None
    game: GameConfig
    recordings: RecordingConfig
    policy: PolicyConfig
    playback: PlaybackConfig
    dataset: DatasetConfig
    pretrained: PretrainedConfig
    identity: IdentityConfig
    codec_model: AnyCodecConfig
    transformer: TransformerConfig
    sampler: SamplerConfig
    codec: CodecTraining
    bidirectional: BidirectionalTraining
    causal: CausalTraining
    distill: DistillationTraining
    decoder: DecoderTraining
    engine: EngineConfig
    cluster: ClusterConfig
    suite: SuiteConfig
    evaluation: EvaluationConfig
    operations: OperationsConfig
    mending: MendingConfig
    promotion: PromotionConfig
    protocols: ProtocolCounts
    sessions: SessionConfig
    examples: ExampleConfig
    reader: ReaderConfig
    perceptual: PerceptualConfig
    judge: JudgeConfig
    rewards: RewardConfig
    opponent: OpponentConfig
    duels: DuelConfig

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        self.codec_model.cells(self.game.size, self.transformer.patch)
        longest = max(stage.frames for stage in (self.bidirectional, self.causal, self.distill))
        if (self.distill.rollout_frames or 0) > 1 + max(self.playback.episode_frames.values()):
            raise ValueError("distill.rollout_frames takes its keys from an episode, so it cannot be longer than all")
        if longest > 1 + min(self.playback.episode_frames.values()):
            raise ValueError(
                f"clips of {longest} frames need every playback.episode_frames to be {longest - 1} or more"
            )
        codec = self.codec_model
        if codec.kind == "wan_light" or (self.decoder.kind == "light" and codec.kind != "wan"):
            raise ValueError("the light decoder is asked for with decoder.kind: light and codec_model.kind: wan")
        codec.check(Usage(self.transformer.backbone, self.causal.damage, self.bidirectional.frames, longest))
        if self.bidirectional.lora_rank and (self.cluster.processes or not self.transformer.is_pretrained):
            raise ValueError("bidirectional.lora_rank needs transformer.backbone: wan, and cluster.processes: null")
        processes = (self.cluster.processes or 1) * self.cluster.nodes
        for name in ("bidirectional", "causal", "distill", "decoder"):
            if getattr(self, name).batch % processes:
                raise ValueError(f"{name}.batch must be a multiple of the cluster's {processes} processes")
        return self

    def with_game(self, name: str) -> Self:
        return self.model_copy(update={"game": self.game.model_copy(update={"name": name})})

    def placeless(self) -> Self:
        """For hashes that must hold after a move. The fingerprints know the game by what it does."""
        return self.with_game(Path(self.game.name).stem)

    def flat(self) -> dict[str, Any]:
        """Every value under its dotted name."""
        return dict(leaves(self.model_dump(mode="json")))


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def parse_params(document: Mapping[str, Any]) -> Params:
    try:
        return Params.model_validate(document)
    except ValidationError as error:
        raise WanToFightError(f"Bad parameters: {explain(error)}. params.yaml describes each one.") from None


def lookup(document: Mapping[str, Any], name: str) -> Any:
    value: Any = document
    for part in name.split("."):
        value = value[part]
    return value


def assign(document: MutableMapping[str, Any], name: str, value: object) -> None:
    *sections, last = name.split(".")
    for section in sections:
        if not isinstance(document.get(section), MutableMapping):
            raise WanToFightError(f"Bad parameters: unknown parameter {name}. params.yaml describes each one.")
        document = document[section]
    document[last] = value


def apply_setting(document: MutableMapping[str, Any], setting: str) -> None:
    """Apply `section.name=value`, the value being YAML."""
    name, equals, text = setting.partition("=")
    try:
        value = YAML().load(text)
    except YAMLError:
        equals = ""
    if not equals:
        raise WanToFightError(f"--set takes section.name=value, such as causal.steps=500; got {setting!r}.")
    # YAML would read a version such as 123e45678901 as a number.
    assign(
        document,
        name.strip(),
        text.strip() if name.strip() == "dataset.version" and isinstance(value, int | float) else value,
    )
    if name.strip() == "codec_model.kind":
        drop_other_kinds(document)


def drop_other_kinds(document: MutableMapping[str, Any]) -> None:
    """Takes out the values that only another kind of codec has."""
    if isinstance(codec := document.get("codec_model"), MutableMapping):
        for name in foreign_names(codec):
            del codec[name]


def apply_profile(document: MutableMapping[str, Any], profile: str) -> dict[str, Any]:
    """Switch profile. Values that the user changed stay, and those that stand against the new profile's are given."""
    profiles, template = read_yaml(PROFILES), read_yaml(TEMPLATES / "params.yaml")
    if profile not in profiles:
        raise WanToFightError(f"Unknown profile {profile!r}. Choose from: {', '.join(profiles)}.")
    if document.get("profile") == profile:
        return {}
    old, new, kept = profiles.get(document.get("profile"), {}), profiles[profile], {}
    present = dict(leaves(document))
    for name in old | new:
        usual = _CODEC_DEFAULTS[name] if name in _CODEC_DEFAULTS else lookup(template, name)
        before, after = (dict(leaves({name: side.get(name, usual)})) for side in (old, new))
        for leaf, value in after.items():
            if present.get(leaf, value) in (before[leaf], value):
                assign(document, leaf, value)
            else:
                kept[leaf] = present[leaf]
    document["profile"] = profile
    drop_other_kinds(document)
    return kept


def apply_changes(document: MutableMapping[str, Any], profile: str | None, settings: Sequence[str]) -> dict[str, Any]:
    """Gives the user's earlier values that still stand against the profile's."""
    kept = {} if profile is None else apply_profile(document, profile)
    for setting in settings:
        apply_setting(document, setting)
    return {name: value for name, value in leaves(document) if name in kept and kept[name] == value}


def profile_params(profile: str, settings: Sequence[str] = ()) -> Params:
    """Those of a new workspace."""
    apply_changes(document := read_yaml(TEMPLATES / "params.yaml"), profile, settings)
    return parse_params(document)
