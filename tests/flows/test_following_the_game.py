"""What a workspace takes from its game file: the model's size, the dataset's telemetry and the disk that it needs."""

import numpy as np
import pytest

from wantofight import open_game
from wantofight.collectors.game_file import game_file
from wantofight.episodes.dataset import BATCHES, batch_episodes, seal_batch
from wantofight.episodes.yaml_file import read_yaml
from wantofight.flows.data.orders import recorded_batches
from wantofight.flows.data.stale_batches import retire_stale
from wantofight.flows.diagnostics.estimates import disk_bytes
from wantofight.flows.workspace.workspace import Workspace, params_for


@pytest.mark.parametrize(
    ("game", "profile", "settings", "size"),
    [
        ("arena", None, [], (64, 48)),
        ("arena", None, ["game.stage=street"], (128, 96)),
        ("boxing", None, [], (80, 112)),
        ("boxing", "smoke", [], (64, 48)),
        ("boxing", None, ["game.size=[64,48]"], (64, 48)),
    ],
)
def test_the_size_follows_the_game_unless_someone_chose_it(tmp_path, game, profile, settings, size):
    assert params_for(tmp_path, game, profile, settings).game.size == size
    assert Workspace.prepare(tmp_path, profile, game, settings).params().game.size == size
    assert Workspace.prepare(tmp_path, profile, game).params().game.size == size


def test_the_size_has_the_shape_of_the_display_and_leaves_a_fighter_eight_pixels(tmp_path, boxing_file):
    players = [{**player, "size": [14, 15]} for player in read_yaml(game_file("boxing"))["players"]]
    assert params_for(tmp_path, boxing_file(display=[640, 480])).game.size == (144, 112)
    assert params_for(tmp_path, boxing_file(players=players)).game.size == (160, 216)


def test_a_change_of_profile_moves_only_a_size_that_nobody_chose(tmp_path):
    def size(folder, profile, *settings):
        return Workspace.prepare(tmp_path / folder, profile, "boxing", settings).params().game.size

    assert [size("one", profile) for profile in ("smoke", "quick", "smoke")] == [(64, 48), (80, 112), (64, 48)]
    assert size("two", "quick", "game.size=[96,96]") == size("two", "smoke") == (96, 96)


def test_a_corrected_address_corrects_the_recordings(tmp_path, boxing_file, record):
    right, wrong = (read_yaml(game_file("boxing"))["players"] for _ in range(2))
    wrong[0]["left"]["address"] = 34
    workspace = Workspace.prepare(tmp_path / "workspace", "smoke", boxing_file(players=wrong))
    with open_game(boxing_file(players=wrong)) as game:
        played = record(workspace.root / BATCHES / "recorded-1/recorded-1", game=game)
    seal_batch(played.folder.parent, "recorded")

    def in_service(**changes):
        with open_game(boxing_file(**changes)) as game:
            retire_stale(workspace.root, workspace.params())
            (batch,) = recorded_batches(workspace.root, workspace.params())
            (episode,) = batch_episodes(batch)
            assert np.array_equal(game.render(played.start_state, played.keys()), episode.frames())
            assert episode.fighters()[0][-1, 0].tolist() == list(game.telemetry.players[0].box)
        return batch.name

    assert in_service(players=wrong) == "recorded-1"
    assert in_service(players=right) == in_service(players=right, warm_up=9) != "recorded-1"
    assert in_service(players=wrong) == "recorded-1"


def test_disk_is_counted_in_the_games_own_pixels_and_frames(smoke_params, boxing_file):
    arena, boxing = (disk_bytes(smoke_params(f"game.name={name}")) for name in ("arena", boxing_file(frame_skip=1)))
    assert boxing["episodes"] / arena["episodes"] == pytest.approx(160 * 210 * 59.92 / (64 * 48 * 30), rel=0.01)
