import json
import shutil

import numpy as np
import pytest
import torch
from torch import nn

from wantofight import Engine, WanToFightError, open_game
from wantofight.agents import learning
from wantofight.agents.duels import play_rounds
from wantofight.agents.moves import BY_SIDE, MOVES, mirrored
from wantofight.agents.network import FEATURES, Agent, Trunk, save_opponent
from wantofight.agents.opponent import Opponent
from wantofight.agents.patterns import best_pattern, describe
from wantofight.agents.players import darting_bot, fixed, scripted_bot, wary_bot
from wantofight.agents.reward_reader import RewardReader
from wantofight.agents.rounds import GameRounds
from wantofight.agents.scores import Scores, scores_of
from wantofight.agents.sight import Sight
from wantofight.agents.view import MEMORY, view_of
from wantofight.episodes.keys import Key, chord
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace.workspace import Workspace

TINY = [
    "rewards={rounds: 2, seconds: 1, steps: 2, batch: 4, optimizer: adamw, rate: 0.01}",
    *(f"opponent.{value}" for value in ("steps=8", "matches=2", "horizon=2", "batch=4", "epochs=1")),
    "duels={suite: validation, rounds: 2, seconds: 1, patterns: 1}",
]


@pytest.fixture(scope="module")
def sight(shipped):
    return Sight(shipped.bundle.cast)


@pytest.fixture(scope="module")
def moments(shipped, random_keys):
    """Real frames, with their identities' numbers and their telemetry."""
    game, found = open_game("arena", shipped.size), []
    for seed in range(200, 208):
        numbers = [list(game.portraits).index(player.name) for player in game.reset(seed).players]
        frames = [game.step(row) for row in random_keys(6, seed=seed)]
        found.append((frames[-1], numbers, game.telemetry))
    frames, numbers, telemetry = zip(*found, strict=True)
    return np.stack(frames), np.array(numbers), telemetry


def test_sight_finds_each_real_fighter(sight, moments):
    frames, numbers, truth = moments
    seen, real = (
        [[f.centre for f in each.players] for each in side] for side in (sight.telemetry(frames, numbers), truth)
    )
    assert np.abs(np.subtract(seen, real)).max() < 8


def test_a_mirrored_fight_looks_the_same_and_gets_mirrored_keys(sight, moments):
    # Every second pixel is looked at, so pairs are made alike before they change places.
    frames = torch.from_numpy(moments[0][:, :, ::2].repeat(2, axis=2))
    numbers, memory = torch.from_numpy(moments[1]), torch.zeros(len(frames), MEMORY)
    view, other = (view_of(sight(shown, numbers), memory) for shown in (frames, frames.flip(2)))
    assert torch.allclose(view.observations, other.observations, atol=0.1)
    assert np.array_equal(BY_SIDE[view.sides], mirrored(BY_SIDE[other.sides]))
    assert not torch.allclose(view.observations, view_of(sight(frames, numbers.flip(1)), memory).observations, atol=0.1)


def test_the_graph_plays_as_the_network_does(shipped, sight, moments, tmp_path):
    torch.manual_seed(0)
    head, (frames, numbers, _) = nn.Linear(FEATURES, len(MOVES)), moments
    nn.init.normal_(head.weight, std=30)
    save_opponent(agent := Agent(sight, nn.Sequential(Trunk(), head)), shipped.bundle, None, 0, tmp_path / "opponent")
    opponent, names = Opponent.open(tmp_path / "opponent", shipped.bundle), list(shipped.bundle.cast.portraits)
    seat, memory, chances = (
        opponent.seat(*(names[n] for n in numbers[0]), 4),
        torch.zeros(MEMORY),
        np.random.default_rng(4),
    )
    played = set()
    for frame in frames:
        chance = torch.from_numpy(chances.random(1, np.float32))
        keys, memory = agent(torch.from_numpy(frame), torch.from_numpy(numbers[0]), memory, chance)
        assert np.array_equal(seat.keys(frame), keys)
        played.add(keys.numpy().tobytes())
    assert len(played) > 2
    with pytest.raises(WanToFightError, match="sees 128x96"):
        seat.keys(frames[0, ::2, ::2])


def test_the_stages_equip_a_workspaces_engine_and_its_kept_copy(bundle, tmp_path, cli, monkeypatch):
    workspace = Workspace.prepare(tmp_path / "workspace", "smoke", settings=TINY)
    shutil.move(bundle, workspace.root / "engine")
    (workspace.root / "artifacts/code").mkdir(parents=True)
    for name in ("rewards", "opponent", "duels"):
        (workspace.root / "artifacts/code" / name).touch()
        with monkeypatch.context() as patch:
            if name == "opponent":
                patch.setattr("wantofight.collectors.arena.game.Arena.__init__", None)
            run_stage(workspace, name)
    assert not {"rewards", "opponent", "duels"} & set(workspace.default_stages())
    kept = workspace.keep_engine() / "engine"
    ours, copy = (Opponent.of(Engine.load(folder, backend="torch").bundle) for folder in (workspace.root, kept))
    scores = Scores.read(kept / "duels.json")
    assert ours.header == copy.header and scores.opponent == ours.header.hash
    assert list(scores.against["bot"]) == ["agent", "agent_in_engine", "blank_agent", "best_pattern"]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.rmtree(kept / "rewards")
    shown = json.loads(cli("equip", "--engine", kept, "--workspace", workspace.root, "--json"))
    assert shown["duels"]["opponent"] == ours.header.hash and shown["reader"]["real"]["frames"] == 2
    assert "run --until duels" in cli("equip", "--engine", workspace.root, fails=True)


def test_training_that_was_stopped_goes_on_and_a_blank_agent_sees_nothing(shipped, smoke_params, tmp_path, monkeypatch):
    config, steps, seen = smoke_params(*TINY, "opponent.rivals=[keyboard]").opponent, [], []
    monkeypatch.setattr(learning, "save_opponent", lambda *_: None)
    monkeypatch.setattr(
        learning, "view_of", lambda sighting, memory: seen.append(sighting) or view_of(sighting, memory)
    )

    def train(log, blank):
        reader = RewardReader.of(shipped.bundle)
        learning.train_opponent(shipped, reader, config, 0, tmp_path / "out", tmp_path, log, blank)

    with pytest.raises(ZeroDivisionError):
        train(lambda step, _: steps.append(step) or 1 / 0, blank=False)
    assert seen[0].masks[:, :2].sum() > 100
    train(lambda step, _: steps.append(step), blank=True)
    assert steps == [4, 8] and seen[-1].masks[:, :2].sum() == 0


def test_a_round_is_the_same_alone_or_in_a_batch_and_at_any_size():
    punch = fixed(np.array([chord(Key.HEAVY_PUNCH)]))
    alone, together = (
        play_rounds(GameRounds(open_game("arena", size, "tournament"), None, count, 4), punch, scripted_bot, range(5))
        for size, count in [((16, 16), 1), ((64, 48), 3)]
    )
    assert np.array_equal(alone, together) and len(set(alone)) > 1


def test_the_search_finds_the_keys_that_win_and_the_wary_bot_beats_a_held_attack():
    rounds = GameRounds(open_game("arena", (16, 16), "tournament"), None, 1, 5)
    # The first candidates make the throwing motion. Only those that end it with a punch can reach a rival at rest.
    assert "punch" in describe(best_pattern(rounds, fixed(np.array([chord()])), 4, 0))
    assert play_rounds(rounds, fixed(np.array([chord(Key.HEAVY_PUNCH)])), wary_bot, range(4)).mean() < 0


def test_the_darting_bot_closes_in_and_no_opponent_trains_against_it(smoke_params):
    rounds = GameRounds(open_game("arena", (16, 16), "tournament"), None, 1, 10)
    assert (play_rounds(rounds, darting_bot, fixed(np.array([chord()])), range(4)) > 0).all()
    assert "darting_bot" not in smoke_params().opponent.rivals


def test_a_draw_is_no_win_and_a_margin_is_over_the_same_rounds():
    scores = scores_of({"agent": np.array([0.5, 0.2, 0.1, 0]), "blank_agent": np.array([0.5, 0, -1, -1])})
    assert (scores["agent"].wins.value, scores["agent"].margin, scores["blank_agent"].margin.value) == (0.75, None, 0.5)
