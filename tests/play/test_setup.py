import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image

from wantofight import WanToFightError, open_game
from wantofight.collectors.game_file import BUILT_IN, read_spec
from wantofight.collectors.libretro.files import locate
from wantofight.collectors.libretro.setup import Fighter
from wantofight.collectors.rollouts.recording import Journal
from wantofight.episodes.dataset import finished_batches
from wantofight.episodes.keys import Key, chord
from wantofight.episodes.stored import short_hash
from wantofight.episodes.yaml_file import read_yaml, write_yaml
from wantofight.flows.live import recording_environment, recording_workspace
from wantofight.flows.workspace.workspace import Workspace
from wantofight.play.server import serving
from wantofight.play.setup import Setup

CROP = [0.1, 0.1, 0.5, 0.5]
FIGHTERS = [Fighter(name=name, crop=None) for name in ("one", "two")]


def play(setup, walk=((1, [], []),), match="page"):
    """Gives the frame that is then shown."""
    screen, rows = setup.screen(match), [[chord(*one), chord(*other)] for n, one, other in walk for _ in range(n)]
    for row in rows:
        screen.advance(np.array(row))
    return match, len(rows)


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
        shown = play(environment.setup)
        body = {"shown": shown, "fighters": [{"name": name, "crop": crop} for name, crop in fighters]}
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
    setup.keep(play(setup, walk), FIGHTERS)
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
        shown = play(environment.setup)
        environment.setup.keep(shown, FIGHTERS)
    counts = {path.parts[-3]: len(read_spec(str(path)).starts) for path in tmp_path.glob("*/games/boxing.yaml")}
    assert counts == ({"new": 2} if carry is shutil.move else {"old": 1, "new": 2})
    assert len(finished_batches(new)) == 1


def test_only_the_frame_that_a_page_shows_is_saved_and_only_once(boxing_file):
    setup = Setup(path := Path(boxing_file(starts=None)))
    first, screen = play(setup, match="first"), setup.screen("second")
    (frame,) = screen.advance(np.array([chord(Key.RIGHT)] * 2))
    for act in (lambda: setup.keep(first, FIGHTERS), lambda: setup.discover(first)):
        with pytest.raises(WanToFightError, match="another tab has played on"):
            act()
    assert setup.pause("second") == ("second", 1) and screen.advance(np.zeros((2, 8), bool)) == []
    setup.keep(("second", 1), FIGHTERS)
    saved = path.read_bytes()
    with pytest.raises(WanToFightError, match="saved already, as one v two"):
        setup.keep(("second", 1), FIGHTERS[::-1])
    setup.cast()
    assert path.read_bytes() == saved and np.array_equal(setup.frame_of(*setup.starts()), frame)
    screen, _ = setup.screen("third"), setup.screen("fourth")
    with pytest.raises(WanToFightError, match="Another tab is playing"):
        screen.advance(np.zeros((2, 8), bool))


def test_the_picture_of_a_start_leaves_the_console_where_it_is(boxing_file):
    path, boxes = Path(boxing_file(starts=[{"presses": [{"frames": 9, "hold": ["down"]}]}])), []
    play(setup := Setup(path), [(20, [Key.RIGHT], [])])
    for _ in range(2):
        boxes.append(setup.boxes())
        setup.frame_of(*setup.starts())
    assert boxes[0] == boxes[1]


@pytest.mark.parametrize("first_to_go", [0, 1])
def test_removing_starts_brings_back_the_portraits_that_they_replaced(boxing_file, monkeypatch, first_to_go):
    monkeypatch.setattr("wantofight.collectors.libretro.setup._TRIED_ROUNDS", 0)
    path = Path(boxing_file(starts=None, portraits={"one": "mine.png"}))
    Image.new("RGB", (8, 8)).save(path.with_name("mine.png"))
    setup, portraits = Setup(path), []
    for crop in (CROP, [0.2, 0.2, 0.6, 0.6]):
        setup.keep(play(setup), [Fighter(name=name, crop=crop) for name in ("one", "two")])
        portraits.append(read_spec(str(path)).portraits)
    for index, left in [(first_to_go, portraits[1 - first_to_go]), (0, {"one": "mine.png"})]:
        setup.remove(short_hash(read_spec(str(path)).starts[index]))
        assert read_spec(str(path)).portraits == left
    assert portraits[0] != portraits[1]


@pytest.mark.parametrize("contents", [None, b"wantofight-libretro-1 of another game"], ids=["missing", "foreign"])
def test_a_state_that_cannot_be_read_is_named_on_a_page_that_opens(tmp_path, boxing_file, few_starts, contents):
    path = boxing_file(starts=[{"state": "lost.state"}, {}])
    if contents:
        (tmp_path / "lost.state").write_bytes(contents)
    with recording_environment(recording_workspace(tmp_path / "workspace", path)) as environment:
        assert not environment.cast.starts and "lost.state" in environment.setup.cast()[1]
        environment.setup.remove(next(iter(environment.setup.starts())))
        cast, problem = environment.setup.cast()
    assert cast.starts and problem is None
