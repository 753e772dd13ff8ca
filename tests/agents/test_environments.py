import json
import pickle
import shutil
from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import parallel_api_test, parallel_seed_test

from wantofight import Engine, WanToFightError, gym_env, open_game, parallel_env, vector_env
from wantofight.agents.reward_examples import round_frames
from wantofight.agents.reward_reader import RewardReader, Standing
from wantofight.episodes.cast import Cast
from wantofight.episodes.forbidden import Forbidden
from wantofight.episodes.keys import Key, chord
from wantofight.flows.tracking.engines import SHIPPED, SHIPPED_ENGINES
from wantofight.models.bundle import Bundle

PUNCH, NOTHING = chord(Key.HEAVY_PUNCH), chord()


@pytest.fixture(params=["engine", "game"])
def source(request, shipped):
    return shipped if request.param == "engine" else open_game("arena", (64, 48), "tournament")


def play_out(env, action, seed):
    env.reset(seed=seed)
    steps = [env.step(action)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(action))
    return steps


@pytest.mark.filterwarnings("error::UserWarning:pettingzoo")
def test_pettingzoos_own_tests_pass(source):
    parallel_api_test(parallel_env(source, seconds=1), num_cycles=6)
    parallel_seed_test(lambda: parallel_env(source, seconds=1), num_cycles=3)


@pytest.mark.filterwarnings("error::UserWarning:gymnasium", "ignore:.*not having a spec")
def test_gymnasiums_own_test_passes(source, shipped):
    check_env(gym_env(source, "keyboard" if source is shipped else "bot", player=None))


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


def test_a_reader_is_given_the_length_of_a_round_only_if_the_game_has_a_clock():
    timed, endless = (open_game("arena", (16, 16), stage) for stage in ("tournament", "still"))
    timed.matchups = 1
    stored = RewardReader.of(Bundle.open(SHIPPED_ENGINES["tournament"])).header.round_frames
    assert (round_frames(timed, 61), stored, round_frames(endless, 2)) == (1800, 1800, None)


@pytest.mark.parametrize(
    ("health", "ends"), [([1, 0.9, 0.9, 0.9, 0.9, 1], True), ([1, 0.9, 1, 0.9, 0.9, 0.9, 1], False)]
)
def test_a_refill_ends_a_generated_round_and_takes_nothing_back_and_a_glitch_does_not(
    shipped, monkeypatch, health, ends
):
    readings = (Standing(np.float32([[1, level]]), np.array([False])) for level in health)
    monkeypatch.setattr(RewardReader, "read", lambda *_: next(readings))
    (env := gym_env(shipped, "idle")).reset()
    steps = [env.step(NOTHING) for _ in health[1:]]
    assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [ends]
    assert sum(step[1] for step in steps) == pytest.approx(0.1 * ends, abs=1e-6)


@pytest.mark.parametrize("name", ["arena", "boxing"])
def test_environments_of_one_game_leave_each_other_alone_and_so_does_a_pickled_one(name):
    def frames(env, disturb=lambda: None):
        env.reset(seed=1)
        return [(disturb(), env.step(chord(Key.RIGHT)))[1][0]["frame"] for _ in range(3)]

    with open_game(name, (64, 48)) as game:
        one, other = (gym_env(game, "idle") for _ in range(2))
    other.reset(seed=2)
    assert np.array_equal(frames(one), frames(one, lambda: other.step(chord(Key.JUMP))))

    (both := parallel_env(name)).reset(seed=3)
    copy, actions = pickle.loads(pickle.dumps(both)), dict.fromkeys(both.agents, chord(Key.RIGHT))
    assert np.array_equal(*(env.step(actions)[0]["player_0"]["frame"] for env in (both, copy)))


@pytest.mark.parametrize("make", [parallel_env, gym_env, partial(vector_env, count=1)])
def test_render_mode_is_taken_as_the_recipes_for_video_give_it(make, arena):
    shown, silent = (make(arena, render_mode=mode) for mode in ("rgb_array", None))
    shown.reset(), silent.reset()
    assert np.shape(shown.render())[-3:] == (48, 64, 3) and silent.render() is silent.render_mode is None
    with pytest.raises(WanToFightError, match="HumanRendering"):
        make(arena, render_mode="human")


def test_a_cast_keeps_its_game_s_forbidden_moves_and_an_engine_is_spared_them(shipped, tmp_path, monkeypatch):
    cast = replace(shipped.bundle.cast, starts=shipped.starts[:1])
    cast.save(tmp_path)
    assert set(stored := json.loads((tmp_path / "cast.json").read_text())) == {"format", "game", "identities", "starts"}
    assert stored["format"] == 1
    moves = Forbidden(chords=[("light_punch", "light_kick")])
    monkeypatch.setattr("wantofight.episodes.cast._MOST_STARTS", 1)
    (game := open_game("arena", shipped.size)).forbidden = moves
    Cast.of(game).save(tmp_path)

    def frame(*keys):
        (env := gym_env(shipped, "idle")).reset(seed=0)
        return env.step(chord(*keys))[0]["frame"]

    free = frame(Key.LIGHT_PUNCH, Key.LIGHT_KICK)
    monkeypatch.setattr(shipped, "bundle", replace(shipped.bundle, cast=Cast.load(tmp_path)))
    assert np.array_equal(frame(Key.LIGHT_PUNCH, Key.LIGHT_KICK), frame(Key.LIGHT_PUNCH))
    assert not np.array_equal(free, frame(Key.LIGHT_PUNCH))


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


def play_on(env, actions):
    return [(step[0]["frame"].tobytes(), np.array(step[1:4]).tolist()) for step in map(env.step, actions)]


@pytest.mark.parametrize("opponent", ["bot", "wary_bot", "darting_bot", "keyboard", "trained"])
def test_a_restored_round_goes_on_as_it_did_and_so_does_each_of_its_branches(opponent, random_keys):
    # Long enough for a blow, and too short for a KO.
    engine, actions = Engine.load("tournament"), random_keys(24 if opponent == "darting_bot" else 14, 8)[:, :, 0]
    game = open_game("arena", engine.size, "tournament")
    env, batch = (
        make(game, opponent=opponent, engine=engine, player=None) for make in (gym_env, partial(vector_env, count=2))
    )
    env.reset(seed=4)
    seen = play_on(env, actions[:5])[-1][0]
    snapshot, future = pickle.loads(pickle.dumps(env.snapshot())), play_on(env, actions[5:])
    assert any(outcome[0] for _, outcome in future)
    env.reset(seed=5)
    assert env.restore(snapshot)[0]["frame"].tobytes() == seen and play_on(env, actions[5:]) == future
    batch.restore(snapshot)
    steps = [batch.step([np.zeros_like(action), action]) for action in actions[5:]]
    assert [(step[0]["frame"][1].tobytes(), step[1][1]) for step in steps] == [(f, outcome[0]) for f, outcome in future]


def test_a_generated_round_is_restored_with_its_rewards_its_clock_and_the_rounds_that_follow(shipped):
    start = min(shipped.starts, key=lambda start: abs(start.players[0].box[0] - start.players[1].box[0]))
    both, batch = parallel_env(shipped), vector_env(shipped, 2, "idle", player=1, seconds=0.75)
    both.reset(seed=0, options={"start": start})
    batch.restore(both.snapshot())
    play_on(batch, [[NOTHING, PUNCH]])
    snapshot, future = batch.snapshot(), play_on(batch, [[NOTHING, PUNCH]] * 3)
    batch.restore(snapshot)
    assert play_on(batch, [[NOTHING, PUNCH]] * 3) == future
    assert [any(outcome[2]) for _, outcome in future] == [False, True, False]
    idle, punching = batch.restore(snapshot)[1]["health"][:, 1] - batch.step([NOTHING, PUNCH])[1]
    assert punching < idle == 1
    for other in (snapshot, None):
        with pytest.raises(WanToFightError, match="of one round"):
            both.restore(other)
    with pytest.raises(WanToFightError, match="another engine"):
        parallel_env("arena").restore(both.snapshot())


@pytest.mark.parametrize("seed", [3, 100_003])
def test_a_seed_gives_the_same_starts_in_the_engine_and_in_the_game(seed):
    names = [f"wantofight.envs:WanToFight/{name}-v0" for name in ("Engine", "Game")]
    engine, game = (gymnasium.make(name, opponent="idle", player=None) for name in names)
    first = game.reset(seed=seed)[0]
    assert data_equivalence(engine.reset(seed=seed)[0], first) and data_equivalence(engine.reset()[0], game.reset()[0])
    batch = gymnasium.make_vec(names[1], 2, opponent="idle").reset(seed=seed - 1)[0]["frame"]
    assert np.array_equal(batch[1], first["frame"]) and not np.array_equal(batch[0], first["frame"])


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
