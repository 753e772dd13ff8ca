import shutil
from dataclasses import replace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

from wantofight import Engine, WanToFightError, gym_env, open_game, parallel_env, vector_env
from wantofight.agents.reward_reader import RewardReader
from wantofight.episodes.keys import Key, chord
from wantofight.flows.tracking.engines import SHIPPED

PUNCH, NOTHING = chord(Key.HEAVY_PUNCH), chord()


@pytest.fixture(params=["engine", "game"])
def source(request, shipped):
    """A function, since an environment has its game to itself."""
    return lambda: shipped if request.param == "engine" else open_game("arena", (64, 48), "tournament")


def play_out(env, action, seed):
    env.reset(seed=seed)
    steps = [env.step(action)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(action))
    return steps


@pytest.mark.filterwarnings("error::UserWarning:pettingzoo")
def test_pettingzoos_own_tests_pass(source):
    parallel_api_test(parallel_env(source(), seconds=1), num_cycles=6)
    parallel_seed_test(lambda: parallel_env(source(), seconds=1), num_cycles=3)


@pytest.mark.filterwarnings("error::UserWarning:gymnasium", "ignore:.*not having a spec")
def test_gymnasiums_own_test_passes(source, shipped):
    env = source()
    check_env(gym_env(env, "keyboard" if env is shipped else "bot", player=None))


def test_the_reader_gives_a_real_round_the_rewards_and_the_end_that_telemetry_does(shipped):
    told, read = (
        play_out(gym_env(open_game("arena", shipped.size), player=1, engine=lender), PUNCH, 3)
        for lender in (None, shipped)
    )
    assert [step[1:4] for step in told] == [step[1:4] for step in read]
    own, theirs = told[-1][4]["health"]
    assert told[-1][2] and theirs == 0 < own == pytest.approx(sum(step[1] for step in told))


def test_a_blow_in_the_engine_rewards_the_one_who_struck_it(shipped):
    start = min(shipped.starts, key=lambda start: abs(start.players[0].box[0] - start.players[1].box[0]))
    env = parallel_env(shipped)
    observations, _ = env.reset(seed=0, options={"start": start})
    assert [env.identities[n] for n in observations["player_1"]["identities"]] == [p.name for p in start.players[::-1]]
    rewards = [env.step({"player_0": NOTHING, "player_1": PUNCH})[1] for _ in range(2)]
    assert sum(step["player_1"] for step in rewards) == -sum(step["player_0"] for step in rewards) > 0


def test_the_clock_ends_a_round_and_the_limit_cuts_one_short():
    timed = play_out(gym_env(open_game("arena", (16, 16), "tournament"), "idle"), NOTHING, 0)
    cut = play_out(gym_env(open_game("arena", (16, 16)), "idle", seconds=2), NOTHING, 0)
    assert (len(timed), *timed[-1][2:4]) == (225, True, False)
    assert (len(cut), *cut[-1][2:4]) == (8, False, True)


def test_a_batch_of_real_rounds_shows_what_the_game_draws_for_each(random_keys):
    keys, game = random_keys(2, 3, 8), open_game("arena", (64, 48), "tournament")
    theirs, start = iter(keys[..., 0, :].reshape(-1, 8, 8)), game.reset(5)
    env = vector_env(open_game("arena", (64, 48), "tournament"), 3, lambda _: next(theirs), player=1)
    env.reset(seed=0, options={"start": start})
    frames = [env.step(chunk[..., 1, :])[0]["frame"] for chunk in keys][-1]
    for slot in range(3):
        assert np.array_equal(frames[slot], game.render(start.state, np.concatenate(keys[:, slot]))[-1])


def test_a_batch_replaces_a_round_in_the_step_that_ends_it(shipped):
    env = vector_env(shipped, 2, "keyboard", player=None, seconds=0.5)
    env.reset(seed=1)
    assert "final_obs" not in env.step(env.action_space.sample())[4]
    observations, _, _, cut_short, infos = env.step(env.action_space.sample())
    assert cut_short.all() and infos["_final_obs"].all() and observations in env.observation_space

    def is_a_start(frame):
        return any(np.array_equal(frame, start.frame) for start in shipped.starts)

    assert all(map(is_a_start, observations["frame"]))
    assert not any(is_a_start(last["frame"]) for last in infos["final_obs"])


def test_bad_input_is_named(shipped, bundle, arena):
    begun, both = gym_env(arena), parallel_env(open_game("arena", (16, 16)))
    begun.reset(), both.reset()
    for call, cause in [
        (lambda: parallel_env(Engine.load(bundle, backend="torch")), "no reward reader.*--until rewards"),
        (lambda: parallel_env(arena, engine=shipped), r"size=engine\.size"),
        (lambda: parallel_env(3), "A source is"),
        (lambda: gym_env(arena, "boss"), "Unknown opponent 'boss'"),
        (lambda: gym_env(arena, "keyboard"), "comes with an engine"),
        (lambda: gym_env(shipped, "trained"), "no trained opponent"),
        (lambda: gym_env(arena, player=2), "0, 1, or None"),
        (lambda: vector_env(arena, 0), "one round or more"),
        (lambda: gym_env(arena).step(NOTHING), "Call `reset` first"),
        (lambda: begun.step([0, 1]), "An action is 8 keys"),
        (lambda: begun.reset(options={"start": replace(shipped.starts[0], state=b"")}), "that its `reset` gave"),
        (lambda: both.step({"player_0": NOTHING}), "an action for each"),
    ]:
        with pytest.raises(WanToFightError, match=cause):
            call()


def test_a_reader_that_is_damaged_or_another_engines_is_refused(bundle):
    shutil.copytree(SHIPPED / "rewards", bundle / "rewards")
    opened = Engine.load(bundle, backend="torch").bundle
    with pytest.raises(WanToFightError, match="another game, size or cast"):
        RewardReader.of(opened)
    (bundle / "rewards/reader.safetensors").write_bytes(b"")
    with pytest.raises(WanToFightError, match=r"damaged: reader\.safetensors"):
        RewardReader.of(opened)
    # One that lies beside a workspace's engine was left by an earlier engine.
    shutil.move(bundle / "rewards", bundle.parent / "agents" / "rewards")
    with pytest.raises(WanToFightError, match="no reward reader"):
        RewardReader.of(opened)
