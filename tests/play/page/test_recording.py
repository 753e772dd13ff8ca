import json
from dataclasses import replace

import duckdb
import numpy as np
from playwright.sync_api import expect

from wantofight import open_game
from wantofight.collectors.rollouts.recording import unsaved_rounds
from wantofight.episodes.dataset import batch_episodes, finished_batches
from wantofight.episodes.keys import Key

from .acts import answer, fight, frames, reach, shown, taken, visit


def rounds(root):
    return [episode for batch in finished_batches(root) for episode in batch_episodes(batch)]


def play_a_round(page, ender="#end"):
    fight(page)
    page.keyboard.press("KeyR")
    taken(page)
    page.locator(ender).first.click()
    answer(page, "End round")
    reach(page, "ready")


def test_two_players_move_their_own_fighters_and_a_closed_tab_keeps_the_round(page, recording, tmp_path, eventually):
    visit(page, recording().link)
    fight(page)
    for code in ("KeyS", "ArrowUp"):
        page.keyboard.down(code)
    expect(page.locator("aside .held")).to_have_text(["Scrouch", "↑jump"])
    taken(page)
    frames(page, 3)
    seen = shown(page)
    page.close()
    (episode,) = eventually(lambda: rounds(tmp_path))
    assert episode.header.frames > seen and episode.header.sources == ("bot", "bot")
    assert np.argwhere(episode.keys().any(axis=0)).tolist() == [[0, Key.CROUCH], [1, Key.JUMP]]
    steps = duckdb.read_parquet(str(episode.checked("steps.parquet"))).fetchnumpy()
    assert "crouch" in set(steps["p1_action"]) - set(steps["p2_action"])
    assert "jump" in set(steps["p2_action"]) - set(steps["p1_action"])
    game = open_game("arena", episode.header.size)
    assert np.array_equal(game.render(episode.start_state, episode.keys()), episode.frames())


def test_discard_takes_the_round_that_it_is_on_and_undo_brings_it_back(page, recording, tmp_path):
    server = recording()
    visit(page, server.link)
    play_a_round(page)
    play_a_round(page, "aside.side-0 .roster button[aria-pressed=false]:enabled")
    status = page.locator("#rounds em")
    expect(status).to_have_text(["Saved", "Saved"])
    good, bad = rounds(tmp_path)
    page.get_by_role("button", name="Discard").first.click()
    expect(status).to_have_text(["Discarded", "Saved"])
    # The second half of a slow double click, which now lands on Undo.
    page.get_by_role("button", name="Undo").dispatch_event("click", {"detail": 2})
    page.reload()
    expect(status).to_have_text(["Discarded", "Saved"])
    assert rounds(tmp_path) == [good]
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#saved")).to_contain_text("2 rounds saved")
    assert rounds(tmp_path) == [good, bad]

    server.stop()
    reach(page, "offline")
    expect(page.get_by_role("button", name="Discard").first).to_be_disabled()
    page.get_by_role("button", name="Discard").first.evaluate("(button) => button.onclick()")
    expect(page.locator("#notice")).to_have_text("The server is out of reach.")


def test_after_a_ko_a_held_key_starts_no_round(page, recording, tmp_path, fast_clock):
    server = recording()
    start = server.environment.cast.starts[0]
    state = json.loads(start.state)
    state["fight"]["fighters"] = [{"x": 20, "facing": 1}, {"x": 29, "facing": -1, "health": 1}]
    server.environment.cast = replace(
        server.environment.cast, starts=[replace(start, state=json.dumps(state).encode())]
    )
    visit(page, server.link)
    fight(page)
    page.keyboard.down("KeyR")
    reach(page, "over")
    expect(page.locator("#rounds em")).to_have_text(["Saved"])
    (episode,) = rounds(tmp_path)
    assert (episode.header.counts.kos, episode.header.frames) == (1, shown(page) + 1)
    assert not unsaved_rounds(tmp_path)
    page.keyboard.press("Enter")
    expect(page.locator("#rounds em")).to_have_count(2)


def test_a_failed_save_stays_on_its_own_line_until_it_is_tried_again(page, recording, tmp_path):
    visit(page, recording().link)
    (obstacle := tmp_path / "data/batches").parent.mkdir(exist_ok=True)
    obstacle.touch()
    play_a_round(page)
    expect(page.locator("#rounds em")).to_contain_text("Not saved")
    expect(page.locator("#stage")).not_to_contain_text("saved")
    obstacle.unlink()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#rounds em")).to_have_text("Saved")
    assert rounds(tmp_path)[0].keys().any()


def test_a_game_with_no_set_up_has_no_set_up_page(page, recording, tmp_path):
    page.goto(f"{recording().link}setup.html")
    reach(page, "ready")
    expect(page.locator("#setup")).to_be_hidden()
    assert not unsaved_rounds(tmp_path)
