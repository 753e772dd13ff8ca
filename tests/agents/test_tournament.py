"""The reward reader and the opponent that the tournament engine carries."""

import re

import pytest

from wantofight import gym_env, open_game
from wantofight.agents.duels import play_rounds
from wantofight.agents.moves import THROW
from wantofight.agents.opponent import Opponent
from wantofight.agents.players import trained, wary_bot
from wantofight.agents.rounds import GameRounds
from wantofight.agents.scores import SCORES_FILE, Scores
from wantofight.episodes.keys import chord
from wantofight.flows.tracking.engines import SHIPPED_ENGINES
from wantofight.flows.workspace.params import TEMPLATES as ROOT
from wantofight.models.bundle import Bundle

PAGE = (ROOT / "docs/agents.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def bundle():
    return Bundle.open(SHIPPED_ENGINES["tournament"])


def test_the_opponent_wins_real_rounds_only_while_it_sees(bundle):
    rounds, opponent = (
        GameRounds(open_game("arena", bundle.header.size, "tournament"), None, 1, 12),
        Opponent.of(bundle),
    )
    seeing, blind = (
        play_rounds(rounds, trained(opponent, blank), wary_bot, range(4)).mean() for blank in (False, True)
    )
    assert seeing > max(blind, 0) + 0.2


@pytest.mark.slow
def test_a_whole_generated_round_ends_with_the_real_clock_and_the_leader_keeps_the_reward():
    env = gym_env("tournament", "idle")
    # In this start player 1 is on the left, so right is forward.
    env.reset(seed=1)
    steps = [env.step(THROW if number % 4 == 0 else chord()) for number in range(16)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(chord()))
    assert (len(steps), *steps[-1][2:4]) == (225, True, False)
    own, theirs = steps[-1][4]["health"]
    assert sum(step[1] for step in steps) == pytest.approx(own - theirs) and own > theirs


def test_the_documented_win_rates_are_those_of_this_opponent(bundle):
    scores = Scores.read(bundle.folder / SCORES_FILE)
    assert scores.opponent == Opponent.of(bundle).header.hash
    for rival, row in scores.against.items():
        cells = re.findall(rf"^\| `{rival}` \|(.*%.*)", PAGE, re.MULTILINE)[0]
        assert re.findall(r"([\d.]+)%", cells) == [f"{100 * score.wins.value:g}" for score in row.values()]


def test_the_examples_run():
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert names["reward"] == names["rewards"].max()
    assert names["truncated"] == {"player_0": True, "player_1": True}
