import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest

from wantofight import open_game
from wantofight.collectors.game_file import BUILT_IN, read_spec
from wantofight.collectors.libretro.files import locate
from wantofight.collectors.libretro.setup import Fighter
from wantofight.collectors.rollouts.recording import Journal
from wantofight.episodes.dataset import finished_batches
from wantofight.episodes.keys import Key, chord
from wantofight.episodes.yaml_file import read_yaml, write_yaml
from wantofight.flows.live import recording_environment, recording_workspace
from wantofight.flows.workspace.workspace import Workspace
from wantofight.play.server import serving
from wantofight.play.setup import Setup

CROP = [0.1, 0.1, 0.5, 0.5]
FIGHTERS = [Fighter(name=name, crop=None) for name in ("one", "two")]


@pytest.mark.parametrize(
    ("changes", "fighters", "cause"),
    [
        ({}, [("same", CROP), (" same ", CROP)], "Both players are"),
        ({}, [("one", CROP), ("two", [0.5, 0.5, 0.51, 0.9])], "Drag a larger box"),
        (
            {"in_fight": [{"address": 17, "equals": 255}]},
            [("one", CROP), ("two", CROP)],
            "not in a fight: 0x11 reads 89",
        ),
        ({"cross": [{"rows": 1}]}, [("one", CROP), ("two", CROP)], "did not change sides"),
        ({"boot": [{"frames": 30}]}, [("one", CROP), ("two", CROP)], "keys do nothing"),
        ({}, [("x" * 41, CROP), ("two", CROP)], "at most 40 characters"),
        ({}, [("x" * 2000, CROP), ("two", CROP)], "at most 1024 bytes"),
    ],
)
def test_a_start_that_cannot_be_saved_says_why_and_changes_nothing(tmp_path, boxing_file, changes, fighters, cause):
    path = Path(boxing_file(starts=None, **changes))
    before = path.read_text()
    with (
        recording_environment(recording_workspace(tmp_path / "workspace", str(path))) as environment,
        serving(environment) as link,
    ):
        environment.setup.advance(np.zeros((2, 8), bool))
        body = [{"name": name, "crop": crop} for name, crop in fighters]
        answer = httpx.post(f"{link}setup/starts", json=body, trust_env=False, timeout=120)
    assert answer.is_client_error and cause in answer.text
    assert path.read_text() == before
    assert not list(tmp_path.glob("game-starts/*"))


@pytest.mark.parametrize(
    "walk",
    [[(21, [Key.CROUCH], [Key.JUMP])], [(40, [Key.RIGHT], [Key.LEFT]), (21, [Key.CROUCH], [Key.JUMP])]],
    ids=["level", "level and crossed"],
)
def test_boxers_who_are_in_each_others_way_still_give_starts_on_both_sides(boxing_file, walk):
    setup = Setup(path := Path(boxing_file(starts=None)))
    for rows, one, other in walk:
        for _ in range(rows):
            setup.advance(np.array([chord(*one), chord(*other)]))
    for _ in range(2):
        setup.keep(FIGHTERS)
    with open_game(path) as game:
        assert game.matchups == 1
        one, other = game.telemetry.players
        assert abs(one.centre[1] - other.centre[1]) < 5 and (one.centre > other.centre) == (len(walk) == 2)
        sides = [start.players[0].box > start.players[1].box for start in map(game.reset, (0, 1))]
    assert sides[0] != sides[1]


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("full_path", [False, True], ids=["today's", "stored with a full path"])
def test_a_copied_or_moved_workspace_uses_its_own_game_file(tmp_path, carry, full_path, few_starts):
    old, new = tmp_path / "old", tmp_path / "new"
    Workspace.prepare(old)
    rom = shutil.copy(locate(read_spec("boxing").rom, tmp_path), old)
    config = Workspace.prepare(old, game="boxing", files={"rom": rom}).params().game
    if full_path:
        document = read_yaml(old / "params.yaml")
        document["game"]["name"] = config.name
        write_yaml(old / "params.yaml", document)
    with open_game(BUILT_IN["boxing"]) as game:
        journal = Journal(old, config, game.save_state(), ("bot", "bot"))
    journal.append(np.array([chord(Key.RIGHT)] * 2))
    # As when its recorder is killed.
    journal._lock.close()
    carry(old, new)
    for game in (None, "boxing"):
        assert recording_workspace(new, game).params().game.name == str(new / "games/boxing.yaml")
    with recording_environment(Workspace.open(new)) as environment:
        environment.setup.advance(np.zeros((2, 8), bool))
        environment.setup.keep(FIGHTERS)
    counts = {path.parts[-3]: len(read_spec(str(path)).starts) for path in tmp_path.glob("*/games/boxing.yaml")}
    assert counts == ({"new": 2} if carry is shutil.move else {"old": 1, "new": 2})
    assert len(finished_batches(new)) == 1
