import pytest
import torch

from wantofight import WanToFightError
from wantofight.training.codecs.pruning import shrink_decoder


@pytest.fixture
def codec(make_streamer):
    return make_streamer().codec


@pytest.fixture
def frames():
    return torch.randint(256, (2, 25, 48, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def test_streamed_decoding_equals_whole(codec, frames):
    latents = codec.encode(frames)
    whole = codec.decode(latents)
    history, parts = codec.begin(latents[:, :1]), []
    for chunk in latents[:, 1:].split(2, dim=1):
        streamed, history = codec.stream(chunk, history)
        parts.append(streamed)
    assert whole.shape == frames.shape
    assert whole.float().std() > 20
    # A sum in another order can round the other way.
    assert (torch.cat([codec.decode(latents[:, :1]), *parts], dim=1).int() - whole).abs().max() <= 1


@pytest.mark.parametrize(("frame", "latent"), [(0, 0), (1, 1), (4, 1), (5, 2), (24, 6)])
def test_latent_i_covers_frames_4i_minus_3_to_4i(codec, frames, frame, latent):
    before = codec.encode(frames)
    frames[:, frame] = 0
    assert (codec.encode(frames) != before).flatten(2).any(dim=2).any(dim=0).nonzero().tolist() == [[latent]]


def test_extra_frames_are_refused_and_not_dropped(codec, frames):
    with pytest.raises(WanToFightError, match=r"1 \+ 4n frames; got 8"):
        codec.encode(frames[:, :8])


def test_pruning_removes_the_channels_that_matter_least(codec, frames, smoke_params):
    with torch.no_grad():
        codec.decoder[1].project.weight[:, ::2] = 0
    pruned, latents = shrink_decoder(codec, smoke_params("decoder.keep=0.5").decoder), codec.encode(frames)
    assert pruned.decoder[1].expand.out_channels == codec.decoder[1].expand.out_channels // 2
    assert torch.equal(pruned.encode(frames), latents)
    assert (pruned.decode(latents).int() - codec.decode(latents)).abs().max() <= 1
