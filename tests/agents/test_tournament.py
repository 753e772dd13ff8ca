"""The reward reader and the opponent that the tournament engine carries."""

import re

import pytest

from wantofight import Engine, open_game
from wantofight.agents.duels import play_rounds
from wantofight.agents.opponent import Opponent
from wantofight.agents.players import trained, wary_bot
from wantofight.agents.rounds import GameRounds
from wantofight.agents.scores import SCORES_FILE, Scores
from wantofight.flows.workspace.params import TEMPLATES as ROOT

PAGE = (ROOT / "docs/agents.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def bundle():
    return Engine.load("tournament", backend="torch").bundle


def test_the_opponent_wins_real_rounds_only_while_it_sees(bundle):
    rounds, opponent = (
        GameRounds(open_game("arena", bundle.header.size, "tournament"), None, 1, 12),
        Opponent.of(bundle),
    )
    seeing, blind = (
        play_rounds(rounds, trained(opponent, blank), wary_bot, range(4)).mean() for blank in (False, True)
    )
    assert seeing > max(blind, 0) + 0.2


def test_the_documented_win_rates_are_those_of_this_opponent(bundle):
    scores = Scores.read(bundle.folder / SCORES_FILE)
    assert scores.opponent == Opponent.of(bundle).header.hash
    for rival, row in scores.against.items():
        cells = re.findall(rf"^\| `{rival}` \|(.*%.*)", PAGE, re.MULTILINE)[0]
        assert re.findall(r"([\d.]+)%", cells) == [f"{100 * score.wins.value:g}" for score in row.values()]


def test_the_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    assert names["truncated"] == {"player_0": True, "player_1": True}
