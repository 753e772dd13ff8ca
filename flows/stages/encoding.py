"""The stages that train the codec, encode the episodes with it, and prune its decoder."""

from typing import cast

from torch import Tensor

from ...episodes.dataset import Manifest, in_lockstep
from ...episodes.stored import short_hash, tree_hash
from ...models.codecs.blocks.codec import BlockCodec
from ...models.codecs.interface import GridCodec
from ...models.codecs.layered.codec import LayeredCodec
from ...models.codecs.sprites.codec import SpriteCodec
from ...models.pretrained import read_vae
from ...models.weights import best_device, load_tensors, save_tensors
from ...training.codecs.layered.fitting import LayerFitting
from ...training.codecs.layered.footage import Recording, read_footage
from ...training.codecs.layered.frame_pairs import FramePairs
from ...training.codecs.layered.survey import survey
from ...training.codecs.reconstruction import CodecFitting, DecoderTuning, shrink_decoder
from ...training.codecs.sprites.fitting import SpriteFitting
from ...training.codecs.sprites.pose_pairs import PosePairs
from ...training.frame_clips import FrameClips
from ...training.latent_clips import encode_episodes
from ...training.loop import train
from ...training.strategy import Strategy
from ..workspace import paths
from .context import Context
from .networks import load_codec, save_network, training_strategy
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
    strategy = Strategy(params.cluster.checkpoint_minutes)
    if isinstance(model, LayeredCodec):
        footage, identities = _footage(context)
        context.log(0, survey(model, footage, identities, params.codec.steps))
        pairs = FramePairs(model, footage, identities)
        layers = LayerFitting("codec", model, model.to(best_device()), pairs, params.codec, params.seed)
        train(layers, context.work, context.log, strategy)
        layers.calibrate()
    elif isinstance(model, BlockCodec):
        objective = CodecFitting(model.to(best_device()), _frame_clips(context), params.codec, params.seed)
        train(objective, context.work, context.log, strategy)
        objective.calibrate()
    elif isinstance(model, SpriteCodec):
        sprites = SpriteFitting(
            "codec", model, model.to(best_device()), _pose_pairs(context), params.codec, params.seed
        )
        sprites.prepare()
        train(sprites, context.work, context.log, strategy)
        sprites.calibrate()
    else:
        model.load_state_dict(read_vae(params.pretrained.model, params.codec_model))
    save_tensors(context.root / paths.CODEC, model.state_dict())


def latents(context: Context) -> None:
    root, model = context.root, load_codec(context, paths.CODEC)
    stride = model.clip_stride or context.params.bidirectional.frames - 1
    version = short_hash(tree_hash(root / paths.CODEC), tree_hash(root / paths.CODE / "latents"), model.size, stride)
    episodes, folder = in_lockstep(Manifest.read(root / paths.DATASET).episodes(root)), paths.ENCODED / version
    with training_strategy(context) as strategy:
        portraits = load_tensors(root / paths.CODEC_IDENTITIES)
        index = encode_episodes(
            episodes, model.to(strategy.device), root, folder.as_posix(), stride, strategy, portraits
        )
        if strategy.is_main:
            index.write(root / paths.LATENTS)


def decoder(context: Context) -> None:
    with training_strategy(context) as strategy:
        model, params = load_codec(context, paths.CODEC), context.params
        objective: DecoderTuning | LayerFitting | SpriteFitting
        if isinstance(model, GridCodec):
            objective = DecoderTuning(model, _frame_clips(context), params.decoder, params.seed, strategy)
        elif isinstance(model, LayeredCodec):
            pairs, pruned = (
                FramePairs(model, *_footage(context)),
                shrink_decoder(model, params.decoder).to(strategy.device),
            )
            objective = LayerFitting(
                "decoder", pruned, strategy.place(pruned.decoder), pairs, params.decoder, params.seed
            )
        else:
            small = shrink_decoder(cast(SpriteCodec, model), params.decoder).to(strategy.device)
            trained = strategy.place(small.decoder)
            objective = SpriteFitting("decoder", small, trained, _pose_pairs(context), params.decoder, params.seed)
        train(objective, context.work, context.log, strategy)
        save_network(context, paths.PRUNED_CODEC, objective.codec, strategy)
