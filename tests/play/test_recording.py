import json
import signal
from contextlib import closing

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.arena.rules import READY_FRAMES
from wantofight.collectors.bots.controllers import bot
from wantofight.collectors.rollouts.recording import DISCARDED, JOURNALS, recover
from wantofight.episodes.dataset import batch_episodes, finished_batches
from wantofight.episodes.keys import cancel_opposites
from wantofight.episodes.stored import tree_hash
from wantofight.flows.data.current import current_dataset
from wantofight.flows.live import recording_environment, recording_workspace
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.workspace import Workspace
from wantofight.play.protocol import Begin

pytestmark = pytest.mark.usefixtures("few_starts")


def rounds(root):
    return [episode for batch in finished_batches(root, "recorded") for episode in batch_episodes(batch)]


def record_keys(root, keys, game=None, seats=("bot", "bot")):
    with (
        recording_environment(recording_workspace(root, game)) as environment,
        closing(environment.open(Begin(start=1, seats=seats))) as screen,
    ):
        return [screen.advance(row)[0] for row in keys]


def test_a_round_is_one_episode_through_its_ko_and_the_return_to_the_marks_is_no_side_swap(tmp_path):
    random, played = np.random.default_rng(0), []
    with (
        recording_environment(recording_workspace(tmp_path, None)) as environment,
        closing(environment.open(Begin(start=0, seats=("bot",) * 2))) as screen,
    ):
        attacker, sides = bot(screen.game, 0, random), []
        while not screen.over:
            played.append(cancel_opposites(np.array([next(attacker), np.zeros(8, bool)])))
            screen.advance(played[-1])
            one, other = screen.game.telemetry.players
            if not one.box[0] <= other.centre[0] <= one.box[2]:
                sides.append(one.centre < other.centre)
    (episode,) = rounds(tmp_path)
    assert np.array_equal(episode.keys(), played) and episode.header.counts.kos == 1
    assert np.diff(sides)[-READY_FRAMES - 1], "this round must end with the sides crossed"
    assert episode.header.counts.side_swaps == np.diff(sides).sum() - 1
    assert not list((tmp_path / JOURNALS).iterdir())


def test_an_emulator_is_recorded_at_its_own_size_exactly_as_shown(tmp_path, random_keys):
    shown = record_keys(tmp_path, random_keys(60), "boxing")
    (episode,) = rounds(tmp_path)
    assert np.array_equal(episode.frames()[1:], shown)
    assert np.array_equal(episode.keys(), random_keys(60))


def test_a_persons_seat_is_labelled_human_and_a_round_with_no_key_is_dropped(tmp_path, random_keys):
    record_keys(tmp_path, np.zeros((20, 2, 8), bool))
    record_keys(tmp_path, random_keys(20), seats=("human", "bot"))
    (episode,) = rounds(tmp_path)
    assert episode.header.sources == ("human", "bot")
    with recording_environment(recording_workspace(tmp_path, None)) as environment:
        for _ in range(2):
            environment.recorder.discard(episode.header.id)
    assert not rounds(tmp_path)
    assert (tmp_path / DISCARDED / episode.header.id).is_dir()
    with recording_environment(recording_workspace(tmp_path, None)) as environment:
        environment.recorder.restore(episode.header.id)
    assert rounds(tmp_path) == [episode]


def test_a_round_that_is_in_a_dataset_version_cannot_be_discarded(tmp_path, random_keys):
    record_keys(tmp_path, random_keys(20))
    (episode,) = rounds(tmp_path)
    episode.folder.parent.with_suffix(".dvc").touch()
    with (
        recording_environment(recording_workspace(tmp_path, None)) as environment,
        pytest.raises(WanToFightError, match="so it stays"),
    ):
        environment.recorder.discard(episode.header.id)
    assert len(rounds(tmp_path)) == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_stopping_the_server_loses_no_row_that_was_shown(tmp_path, spawn, client, stack, ending):
    server = stack.enter_context(spawn("record", "--workspace", tmp_path, "--port", 0))
    stack.callback(server.kill)
    page = client(server.stdout.readline().split()[1])
    page.begin()
    page.spar(20)
    recover(tmp_path)
    assert not rounds(tmp_path), "a round that is being played must be left alone"
    server.send_signal(ending)
    assert "Traceback" not in server.communicate()[1]
    if ending != signal.SIGINT:
        recover(tmp_path)
    (episode,) = rounds(tmp_path)
    keys = episode.keys()
    assert all(np.array_equal(header.held, keys[frame - 1]) for frame, header in page.headers.items())


def test_a_full_disk_keeps_the_keys_until_a_later_round_is_saved(tmp_path, random_keys, fill_disk, monkeypatch):
    with (
        recording_environment(recording_workspace(tmp_path, None)) as environment,
        closing(environment.open(Begin(start=0, seats=("bot",) * 2))) as screen,
    ):
        for row in random_keys(20):
            screen.advance(row)
        fill_disk()
    assert "No space" in environment.recorder.rounds()[0].problem
    with recording_environment(Workspace.open(tmp_path)) as environment:
        assert [entry.state for entry in environment.recorder.rounds()] == ["failed"]
        monkeypatch.undo()
        environment.open(Begin(start=0, seats=("bot",) * 2)).close()
    assert [(entry.state, entry.problem) for entry in environment.recorder.rounds()] == [("saved", None)]
    assert np.array_equal(rounds(tmp_path)[0].keys(), random_keys(20))


def test_the_next_run_learns_from_a_recording_even_at_another_size(tmp_path, random_keys, cli):
    def learn(*settings):
        workspace = Workspace.prepare(tmp_path, "smoke", settings=settings)
        for stage in ("code", "recordings", "policy"):
            run_stage(workspace, stage)
        return tree_hash(tmp_path / paths.POLICY), current_dataset(workspace).episodes(tmp_path)[0]

    def left_out():
        warnings = json.loads(cli("data", "stats", "--json", "--workspace", tmp_path))["warnings"]
        return [warning for warning in warnings if "leave out" in warning]

    before = learn()[0]
    record_keys(tmp_path, random_keys(90))
    assert "leave out 1 recorded round (0.1 minutes)" in left_out()[0]
    after, episode = learn()
    assert after != before
    assert episode == rounds(tmp_path)[0]
    redrawn = learn("game.size=[128,96]")[1]
    assert np.array_equal(redrawn.frames(), open_game("arena", (128, 96)).render(episode.start_state, random_keys(90)))
    assert not left_out()


def test_recording_another_game_into_a_workspace_is_refused(tmp_path, cli):
    Workspace.prepare(tmp_path)
    assert "is a workspace for arena" in cli("record", "--game", "boxing", "--workspace", tmp_path, fails=True)
