import numpy as np
import pytest
import torch

from wantofight import WanToFightError, open_game
from wantofight.episodes.episode import write_episode
from wantofight.episodes.keys import Key, cancel_opposites
from wantofight.episodes.yaml_file import read_yaml
from wantofight.flows.workspace.params import TEMPLATES, parse_params
from wantofight.policy.assessment import assess
from wantofight.policy.corpus import active_minutes, active_stretches, sequences, to_keys, windows
from wantofight.policy.fitting import fit
from wantofight.policy.model import Policy
from wantofight.policy.sampler import Sampler

QUICK = parse_params(read_yaml(TEMPLATES / "params.yaml")).policy


@pytest.fixture(scope="module")
def bots(tmp_path_factory, record):
    folder, game = tmp_path_factory.mktemp("bots"), open_game("arena", (16, 16))
    return [record(folder / str(seed), rows=900, seed=seed, game=game) for seed in range(80)]


@pytest.fixture(scope="module")
def policy(bots):
    return fit(sequences(bots[:60]), QUICK, 0)


def test_the_policy_beats_a_markov_chain_and_plays_like_the_recordings(bots, policy):
    measures = assess(policy, sequences(bots[:60]), sequences(bots[60:]), 0)
    assert measures["nll"] < measures["markov_nll"] - 0.01
    assert measures["hold_length_distance"] < 0.08
    assert measures["chord_distance"] < 0.05
    assert measures["sampled_patterns"] > measures["recorded_patterns"]


def test_an_untrained_policy_fails_those_measures(bots):
    measures = assess(Policy(QUICK), sequences(bots[:4]), sequences(bots[60:]), 0)
    assert measures["nll"] > measures["markov_nll"]
    assert min(measures["hold_length_distance"], measures["chord_distance"]) > 0.5


def test_samples_are_seeded_legal_and_survive_saving(tmp_path, policy):
    policy.save(tmp_path)
    keys = policy.sampler().sample(4, 200, seed=1)
    assert np.array_equal(keys, Sampler.load(tmp_path / "policy.safetensors").sample(4, 200, seed=1))
    assert not np.array_equal(keys, policy.sampler().sample(4, 200, seed=2))
    assert np.array_equal(keys, cancel_opposites(keys))


def write_keys(game, folder, keys, sources=("bot", "bot")):
    start, steps = game.reset(0), ((row, game.step(row), game.telemetry) for row in keys)
    return write_episode(folder, game.info, start, game.telemetry, steps, sources=sources, curriculum="full")


def test_the_policy_does_not_learn_from_a_seat_that_it_held(tmp_path, arena, random_keys):
    (learnt,) = sequences([write_keys(arena, tmp_path / "round", random_keys(30), ("policy", "bot"))])
    assert np.array_equal(to_keys(learnt), random_keys(30)[:, 1])


def test_a_short_recording_and_an_idle_one_do_not_skew_the_policy(tmp_path, bots, policy, arena):
    mashing, away = np.zeros((150, 2, 8), bool), np.zeros((9000, 2, 8), bool)
    mashing[::2, :, Key.JUMP] = away[:, 0, Key.CROUCH] = True
    odd = [write_keys(arena, tmp_path / "short", mashing), write_keys(arena, tmp_path / "idle", away)]
    assert active_minutes(odd) == pytest.approx(5 / 60)
    skewed = fit(sequences(bots[:60] + odd), QUICK, 0)
    shares = [each.sampler().sample(200, 300, 0).mean(axis=(0, 1)) for each in (policy, skewed)]
    assert np.abs(shares[0] - shares[1]).max() < 0.02


def test_long_holds_are_cut_out():
    chords = np.array([1, 2] + [0] * 100 + [3] * 60 + [4] * 61, np.uint8)
    assert [stretch.tolist() for stretch in active_stretches(chords)] == [[1, 2], [3] * 60]


def test_recordings_with_no_key_pressed_are_refused():
    with pytest.raises(WanToFightError, match="No recording has a key pressed"):
        fit([], QUICK, 0)


def test_the_sampler_has_the_network_s_odds(bots, policy):
    past = windows(sequences(bots[:2]), QUICK.window)[:, :-1].astype(np.int64)
    odds = [
        logits.softmax(dim=1) for logits in (policy(torch.tensor(past)), torch.tensor(policy.sampler().logits(past)))
    ]
    torch.testing.assert_close(odds[0], odds[1].float(), atol=5e-3, rtol=0)
