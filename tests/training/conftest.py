import pytest

from wantofight.episodes.header import CURRICULUM
from wantofight.training.frame_clips import FrameClips
from wantofight.training.latent_clips import LatentClips
from wantofight.training.latents import encode_episodes


@pytest.fixture(scope="session")
def episodes(tmp_path_factory, record):
    folder = tmp_path_factory.mktemp("episodes")
    kinds = [(lesson, "train") for lesson in CURRICULUM] + [("full", "validation")]
    return [
        record(folder / str(seed), seed=seed, curriculum=lesson, split=split)
        for seed, (lesson, split) in enumerate(kinds)
    ]


@pytest.fixture(scope="session")
def frame_clips(episodes):
    return FrameClips(episodes, (64, 48))


@pytest.fixture(scope="session")
def latent_clips(tmp_path_factory, episodes, make_streamer, identities):
    root = tmp_path_factory.mktemp("latents")
    return LatentClips(encode_episodes(episodes, make_streamer().codec, root, "encoded"), root, identities)
