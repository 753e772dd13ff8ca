"""The stages that train the networks and pack the engine. None of them runs the game."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import torch
from torch import nn

from ...episodes.cast import Cast
from ...episodes.dataset import Manifest
from ...episodes.keys import CHUNK_FRAMES
from ...episodes.stored import remove, short_hash, tree_hash
from ...models.building import new_codec, new_transformer
from ...models.bundle import Bundle, identity_width
from ...models.codec import Codec
from ...models.identity import identity_tokens
from ...models.sprites.codec import SpriteCodec
from ...models.streaming import Streamer
from ...models.transformer import Transformer
from ...models.video_codec import BlockCodec, VideoCodec
from ...models.wan.checkpoint import adopt_backbone, read_backbone, read_vae
from ...models.weights import best_device, load_tensors, load_weights, save_tensors
from ...policy.model import Policy
from ...training.denoising import Bidirectional, Causal
from ...training.distillation import Distillation
from ...training.frame_clips import FrameClips
from ...training.latent_clips import LatentClips, LatentIndex, encode_episodes
from ...training.loop import train
from ...training.pose_pairs import PosePairs
from ...training.reconstruction import CodecFitting, DecoderTuning, shrink_decoder, shrunk_config
from ...training.sprite_fitting import SpriteFitting
from ...training.team import Team
from .. import paths
from ..warm_start import TEACHER_FILE, fits
from .cluster import under_torchrun
from .context import Context
from .pinning import Pinned


def load_codec(context: Context, weights: Path | None) -> VideoCodec:
    """On the CPU. With `weights` None, a new one."""
    params = context.params
    torch.manual_seed(params.seed)
    config = shrunk_config(params.codec_model, params.decoder) if weights == paths.PRUNED_CODEC else params.codec_model
    model = new_codec(config, params.game.size)
    if weights is not None:
        load_weights(model, context.root / weights)
    return model


def load_transformer(context: Context, weights: Path | None) -> Transformer:
    """On the CPU. With `weights` None, as it is before stage 1."""
    params, width = context.params, identity_width(load_tensors(context.root / paths.IDENTITIES))
    torch.manual_seed(params.seed)
    model = new_transformer(params.transformer, params.codec_model, params.game.size, width)
    if weights is not None:
        load_weights(model, context.root / weights)
    elif model.wan:
        adopt_backbone(model, load_tensors(context.root / paths.BACKBONE))
    return model


@contextmanager
def _team(context: Context) -> Iterator[Team]:
    if under_torchrun():
        from ...training.sharding import joined

        with joined(context.params.cluster) as cluster:
            yield cluster
    else:
        yield Team(context.params.cluster.checkpoint_minutes)


def _save(context: Context, path: Path, network: nn.Module, team: Team) -> None:
    weights = team.weights(network)
    if team.leads:
        save_tensors(context.root / path, weights)
    team.wait()


def _frame_clips(context: Context) -> FrameClips:
    return FrameClips(Pinned.read(context.root / paths.PINNED).episodes(context.root), context.params.game.size)


def _pose_pairs(context: Context) -> PosePairs:
    root, params = context.root, context.params
    episodes = Pinned.read(root / paths.PINNED).episodes(root)
    return PosePairs(episodes, load_tensors(root / paths.CODEC_IDENTITIES), params.codec_model, params.game.size)


def _latent_clips(context: Context) -> LatentClips:
    root = context.root
    return LatentClips(LatentIndex.read(root / paths.LATENTS), root, load_tensors(root / paths.IDENTITIES))


def identities(context: Context) -> None:
    portraits = Cast.load(context.root / paths.CAST).portraits
    save_tensors(context.root / paths.IDENTITIES, tokens := identity_tokens(portraits, context.params.identity))
    # A block codec reads none, so another image encoder must not retrain it.
    save_tensors(context.root / paths.CODEC_IDENTITIES, tokens if context.params.codec_model.kind == "sprites" else {})


def backbone(context: Context) -> None:
    params, weights = context.params, {}
    if params.transformer.backbone == "wan":
        source = params.pretrained
        weights = read_backbone(source.model, source.prompt, params.transformer, params.codec_model.channels)
    save_tensors(context.root / paths.BACKBONE, weights)


def codec(context: Context) -> None:
    model, params = load_codec(context, None), context.params
    team = Team(params.cluster.checkpoint_minutes)
    if isinstance(model, Codec):
        objective = CodecFitting(model.to(best_device()), _frame_clips(context), params.codec, params.seed)
        train(objective, context.work, context.log, team)
        objective.calibrate()
    elif isinstance(model, SpriteCodec):
        sprites = SpriteFitting(
            "codec", model, model.to(best_device()), _pose_pairs(context), params.codec, params.seed
        )
        sprites.prepare()
        train(sprites, context.work, context.log, team)
        sprites.calibrate()
    else:
        model.load_state_dict(read_vae(params.pretrained.model, params.codec_model))
    save_tensors(context.root / paths.CODEC, model.state_dict())


def latents(context: Context) -> None:
    root, model = context.root, load_codec(context, paths.CODEC)
    stride = CHUNK_FRAMES if model.cuts_anywhere else context.params.bidirectional.frames - 1
    version = short_hash(tree_hash(root / paths.CODEC), tree_hash(root / paths.CODE / "training"), model.size, stride)
    episodes, folder = Manifest.read(root / paths.DATASET).episodes(root), paths.ENCODED / version
    with _team(context) as team:
        portraits = load_tensors(root / paths.CODEC_IDENTITIES)
        index = encode_episodes(episodes, model.to(team.device), root, folder.as_posix(), stride, team, portraits)
        if team.leads:
            index.write(root / paths.LATENTS)


def bidirectional(context: Context) -> None:
    with _team(context) as team:
        if fits(context.root, context.params, context.root / paths.WARM_START):
            _save(context, paths.BIDIRECTIONAL, load_transformer(context, paths.WARM_START / TEACHER_FILE), team)
            return
        model, params = team.place(load_transformer(context, None)), context.params
        objective = Bidirectional(model, _latent_clips(context), params.bidirectional, params.seed)
        train(objective, context.work, context.log, team)
        _save(context, paths.BIDIRECTIONAL, model, team)


def causal(context: Context) -> None:
    with _team(context) as team:
        model, params = team.place(load_transformer(context, paths.BIDIRECTIONAL)), context.params
        train(Causal(model, _latent_clips(context), params.causal, params.seed), context.work, context.log, team)
        _save(context, paths.TEACHER, model, team)


def distill(context: Context) -> None:
    with _team(context) as team:
        teacher, params = load_transformer(context, paths.TEACHER), context.params
        objective = Distillation(teacher, _latent_clips(context), params.distill, params.sampler, params.seed, team)
        train(objective, context.work, context.log, team)
        _save(context, paths.STUDENT, objective.student, team)


def decoder(context: Context) -> None:
    with _team(context) as team:
        model, params = load_codec(context, paths.CODEC), context.params
        objective: DecoderTuning | SpriteFitting
        if isinstance(model, BlockCodec):
            objective = DecoderTuning(model, _frame_clips(context), params.decoder, params.seed, team)
        else:
            small = shrink_decoder(cast(SpriteCodec, model), params.decoder).to(team.device)
            trained = team.place(small.decoder)
            objective = SpriteFitting("decoder", small, trained, _pose_pairs(context), params.decoder, params.seed)
        train(objective, context.work, context.log, team)
        _save(context, paths.PRUNED_CODEC, objective.codec, team)


def engine(context: Context) -> None:
    root, student = context.root, load_transformer(context, paths.STUDENT)
    # Wan plays in bfloat16, so more would only double the bundle.
    student = student.bfloat16() if student.wan else student
    streamer = Streamer(load_codec(context, paths.PRUNED_CODEC), student, context.params.sampler)
    bundle = Bundle(
        streamer,
        Manifest.read(root / paths.DATASET).version,
        load_tensors(root / paths.IDENTITIES),
        Cast.load(root / paths.CAST),
        Policy.load(root / paths.POLICY),
    )
    remove(root / paths.ENGINE)
    bundle.save(root / paths.ENGINE)
