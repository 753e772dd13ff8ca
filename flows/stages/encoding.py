"""The stages that train the codec, encode the episodes with it, and prune its decoder."""

from typing import cast

from torch import Tensor

from ...episodes.dataset import Manifest, in_lockstep
from ...episodes.stored import short_hash, tree_hash
from ...models.codec import Codec
from ...models.layered.codec import LayeredCodec
from ...models.sprites.codec import SpriteCodec
from ...models.video_codec import BlockCodec
from ...models.wan.checkpoint import read_vae
from ...models.weights import best_device, load_tensors, save_tensors
from ...training.frame_clips import FrameClips
from ...training.latent_clips import encode_episodes
from ...training.layered.fitting import LayerFitting
from ...training.layered.footage import Recording, read_footage
from ...training.layered.frame_pairs import FramePairs
from ...training.layered.survey import survey
from ...training.loop import train
from ...training.pose_pairs import PosePairs
from ...training.reconstruction import CodecFitting, DecoderTuning, shrink_decoder
from ...training.sprite_fitting import SpriteFitting
from ...training.team import Team
from .. import paths
from .context import Context
from .networks import joined_team, load_codec, save_network
from .pinning import Pinned


def _frame_clips(context: Context) -> FrameClips:
    return FrameClips(Pinned.read(context.root / paths.PINNED).episodes(context.root), context.params.game.size)


def _pose_pairs(context: Context) -> PosePairs:
    root, params = context.root, context.params
    episodes = Pinned.read(root / paths.PINNED).episodes(root)
    return PosePairs(episodes, load_tensors(root / paths.CODEC_IDENTITIES), params.codec_model, params.game.size)


def _footage(context: Context) -> tuple[list[Recording], dict[str, Tensor]]:
    """With the identities' tokens."""
    episodes = Pinned.read(context.root / paths.PINNED).episodes(context.root)
    return read_footage(episodes, context.params.game.size), load_tensors(context.root / paths.CODEC_IDENTITIES)


def codec(context: Context) -> None:
    model, params = load_codec(context, None), context.params
    team = Team(params.cluster.checkpoint_minutes)
    if isinstance(model, LayeredCodec):
        footage, identities = _footage(context)
        context.log(0, survey(model, footage, identities, params.codec.steps))
        pairs = FramePairs(model, footage, identities)
        layers = LayerFitting("codec", model, model.to(best_device()), pairs, params.codec, params.seed)
        train(layers, context.work, context.log, team)
        layers.calibrate()
    elif isinstance(model, Codec):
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
    stride = model.clip_stride or context.params.bidirectional.frames - 1
    version = short_hash(tree_hash(root / paths.CODEC), tree_hash(root / paths.CODE / "latents"), model.size, stride)
    episodes, folder = in_lockstep(Manifest.read(root / paths.DATASET).episodes(root)), paths.ENCODED / version
    with joined_team(context) as team:
        portraits = load_tensors(root / paths.CODEC_IDENTITIES)
        index = encode_episodes(episodes, model.to(team.device), root, folder.as_posix(), stride, team, portraits)
        if team.leads:
            index.write(root / paths.LATENTS)


def decoder(context: Context) -> None:
    with joined_team(context) as team:
        model, params = load_codec(context, paths.CODEC), context.params
        objective: DecoderTuning | LayerFitting | SpriteFitting
        if isinstance(model, BlockCodec):
            objective = DecoderTuning(model, _frame_clips(context), params.decoder, params.seed, team)
        elif isinstance(model, LayeredCodec):
            pairs, pruned = FramePairs(model, *_footage(context)), shrink_decoder(model, params.decoder).to(team.device)
            objective = LayerFitting("decoder", pruned, team.place(pruned.decoder), pairs, params.decoder, params.seed)
        else:
            small = shrink_decoder(cast(SpriteCodec, model), params.decoder).to(team.device)
            trained = team.place(small.decoder)
            objective = SpriteFitting("decoder", small, trained, _pose_pairs(context), params.decoder, params.seed)
        train(objective, context.work, context.log, team)
        save_network(context, paths.PRUNED_CODEC, objective.codec, team)
