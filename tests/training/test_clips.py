import numpy as np
import pytest
import torch

from wantofight import WanToFightError, open_game
from wantofight.episodes.keys import Key
from wantofight.models.keyboard import clip_key_windows
from wantofight.training.damage import damage
from wantofight.training.frame_clips import ClipIndex
from wantofight.training.latent_clips import LatentClips
from wantofight.training.latents import encode_episodes
from wantofight.training.rng import BatchRng


def rng(batch, step=0):
    return BatchRng(0, "test", step, range(batch), torch.device("cpu"))


def first_difference(one, other):
    return next(index for index in range(len(one)) if not np.array_equal(one[index], other[index]))


@pytest.mark.parametrize("name", ["arena", "boxing"])
@pytest.mark.parametrize("row", [0, 3, 4, 7, 8, 21])
def test_one_key_press_first_shows_in_the_right_frame_from_capture_to_batch(tmp_path, record, make_streamer, name, row):
    still, pressed = np.zeros((2, 32, 2, 8), bool)
    pressed[row, 1, Key.CROUCH] = True
    with open_game(name, (64, 48) if name == "arena" else None) as game:
        pair = [record(tmp_path / str(index), keys, game=game, seed=1) for index, keys in enumerate([still, pressed])]
        identities = dict.fromkeys(game.portraits, torch.zeros(4, 12))
    assert first_difference(*(episode.keys() for episode in pair)) == row
    assert first_difference(*(episode.frames() for episode in pair)) == row + 1

    codec = make_streamer().codec
    batches = [
        LatentClips(encode_episodes([episode], codec, tmp_path, "encoded"), tmp_path, identities).sample(rng(1), 4)
        for episode in pair
    ]
    assert first_difference(*(batch.latents[0] for batch in batches)) == 1 + row // 4
    assert first_difference(*(clip_key_windows(batch.keys, 9)[0] for batch in batches)) == 1 + row // 4


def test_a_clip_from_mid_episode_equals_its_own_frames_encoded(tmp_path, record, make_streamer, identities):
    episode, codec = record(tmp_path / "one", rows=300), make_streamer().codec
    clips = LatentClips(encode_episodes([episode], codec, tmp_path, "encoded"), tmp_path, identities)
    batch, index = clips.sample(rng(40), 2), ClipIndex([(0, episode.header.frames, ())], 17, 8, "")
    starts = [index.draw(random)[1] for random in rng(40).samples]
    assert {248, 256} & set(starts), "no clip crosses two pieces that were encoded apart"
    whole = clip_key_windows(torch.from_numpy(episode.keys())[None])[0]
    for latents, windows, start in zip(batch.latents, clip_key_windows(batch.keys, 5), starts, strict=True):
        expected = codec.encode(torch.from_numpy(episode.frames(start, start + 17))[None])[0]
        torch.testing.assert_close(latents, expected, atol=5e-3, rtol=2e-3)
        # With the keys that led to its first frame.
        assert torch.equal(windows, whole[start // 4 :][:5])
    assert torch.equal(batch.identities[0, 1], identities[episode.header.identities[1]])


def test_no_clip_spans_a_gap():
    index, random = ClipIndex([(0, 65, (30,))], 9, 1, ""), np.random.default_rng(0)
    assert {index.draw(random)[1] for _ in range(2000)} == {*range(22), *range(30, 57)}
    index = ClipIndex([(4, 5, ()), (7, 65, (3, 30)), (9, 17, ())], 17, 8, "")
    assert {index.draw(random) for _ in range(200)} == {(7, 8), (7, 32), (7, 40), (7, 48), (9, 0)}


def test_edges_are_an_episode_s_first_clip_and_those_near_its_last():
    index, random = ClipIndex([(0, 100, ()), (1, 5, ()), (2, 12, ()), (3, 2, ())], 9, 1, ""), np.random.default_rng(0)
    drawn = {index.draw(random, edges=1) for _ in range(2000)}
    assert drawn == {(0, 0), *((0, first) for first in range(83, 92)), *((2, first) for first in range(4))}


def test_clips_longer_than_every_episode_are_refused(latent_clips):
    with pytest.raises(WanToFightError, match="No train episode has 161 frames"):
        latent_clips.sample(rng(1), 20)


def test_a_lesson_draws_only_its_own_episodes(latent_clips):
    assert (latent_clips.sample(rng(20), 4, "single").keys.any(dim=(1, 3)).sum(dim=1) <= 1).all()
    assert (latent_clips.sample(rng(20), 4).keys.any(dim=(1, 3)).sum(dim=1) == 2).any()


def test_a_samples_draws_do_not_depend_on_the_batch():
    assert torch.equal(rng(2).uniform(5), rng(6).uniform(5)[:2])
    assert not torch.equal(rng(2).uniform(5), rng(2, step=1).uniform(5))


def test_damage_reaches_its_share_of_clips_and_spares_the_first_frame():
    latents = torch.ones(400, 9, 2, 6, 8)
    changed = damage(latents, 0.4, rng(400), lambda some: latents[: len(some.samples)]) != latents
    assert not changed[:, 0].any()
    assert changed.flatten(1).any(dim=1).float().mean() == pytest.approx(0.4, abs=0.07)
    assert not changed.flatten(2).all(dim=2).any()


def test_half_of_the_damaged_clips_get_a_stranger_even_in_a_batch_of_one():
    def strangers(some):
        return torch.ones(len(some.samples), 9, 2, 6, 8)

    visited = [bool(damage(torch.zeros(1, 9, 2, 6, 8), 1, rng(1, step), strangers).any()) for step in range(400)]
    assert np.mean(visited) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("enough_rows", "share", "wanted"), [(32, 0.5, 0.55), (160, 0.5, 0.19), (32, 0, 0.1)])
def test_a_search_s_faults_get_their_share_of_clips_or_less_while_they_are_few(
    tmp_path, record, make_streamer, identities, monkeypatch, enough_rows, share, wanted
):
    """Drawn evenly, they are 4 clips of 40."""
    monkeypatch.setattr("wantofight.training.latent_clips._FEW_FAULT_ROWS", enough_rows)
    keys = np.zeros((288, 2, 8), bool)
    usual = record(tmp_path / "collected-a-000-00000", keys)
    keys[:, 0, Key.CROUCH] = True
    fault = record(tmp_path / "collected-a-faults-000-00000", keys[:32])
    index = encode_episodes([usual, fault], make_streamer().codec, tmp_path, "encoded")
    clips = LatentClips(index, tmp_path, identities, faults=share).sample(rng(1000), 1)
    assert clips.keys[:, -8:].flatten(1).any(dim=1).float().mean() == pytest.approx(wanted, abs=0.04)
