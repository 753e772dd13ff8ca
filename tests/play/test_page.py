"""The page in Debian's Chromium, against real servers on loopback."""

import time
import zipfile
from dataclasses import replace

import duckdb
import numpy as np
from playwright.sync_api import expect

from wantofight import open_game
from wantofight.episodes.dataset import batch_episodes, finished_batches
from wantofight.episodes.keys import Key
from wantofight.episodes.trace import read_trace
from wantofight.flows.live import recording_venue, recording_workspace
from wantofight.models.engine import Match
from wantofight.play.server import serving


def enter(page, state):
    expect(page.locator("body")).to_have_attribute("data-state", state)


def visit(page, link):
    page.goto(link)
    enter(page, "ready")


def shown(page):
    return int(page.locator("#stage").get_attribute("data-frame") or 0)


def frames(page, count):
    target = shown(page) + count
    page.locator("#stage").evaluate(
        """async (stage, target) => {
            for (const deadline = Date.now() + 120_000; !(stage.dataset.frame >= target); ) {
                if (Date.now() > deadline) throw Error(`${document.body.dataset.state} at ${stage.dataset.frame}`);
                await new Promise((wake) => setTimeout(wake, 5));
            }
        }""",
        target,
    )


def fight(page):
    page.keyboard.press("Enter")
    frames(page, 1)


def pixels(page, view):
    width, values = page.locator(f"#{view} canvas").evaluate(
        "(own) => [own.width, [...own.getContext('2d').getImageData(0, 0, own.width, own.height).data]]"
    )
    return np.array(values, np.uint8).reshape(-1, width, 4)[..., :3]


def saved_keys(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    return read_trace(folder / zipfile.ZipFile(download.value.path()).extract("keys.csv", folder))


def recorded(page, root):
    """Ends the round by restarting, and gives its episode."""
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_contain_text("1 round saved")
    (batch,) = finished_batches(root / "workspace")
    return batch_episodes(batch)[0]


def test_two_players_at_once_move_their_own_fighters_and_the_recording_replays(page, recording_link, tmp_path):
    visit(page, recording_link)
    fight(page)
    for code in ("KeyS", "ArrowUp"):
        page.keyboard.down(code)
    expect(page.locator("aside .held")).to_have_text(["Scrouch", "↑jump"])
    frames(page, 20)
    for code in ("KeyS", "ArrowUp"):
        page.keyboard.up(code)
    episode = recorded(page, tmp_path)
    assert episode.header.sources == ("bot", "bot")
    assert np.argwhere(episode.keys().any(axis=0)).tolist() == [[0, Key.CROUCH], [1, Key.JUMP]]
    steps = duckdb.read_parquet(str(episode.checked("steps.parquet"))).fetchnumpy()
    assert "crouch" in set(steps["p1_action"]) - set(steps["p2_action"])
    assert "jump" in set(steps["p2_action"]) - set(steps["p1_action"])
    game = open_game("arena", episode.header.size)
    assert np.array_equal(game.render(episode.start_state, episode.keys()), episode.frames())
    page.click("#discard")
    expect(page.locator("#saved")).to_contain_text("0 rounds saved")


def test_a_closed_tab_keeps_its_round(page, recording_link, tmp_path, eventually):
    visit(page, recording_link)
    fight(page)
    page.keyboard.press("KeyU")
    frames(page, 20)
    seen = shown(page)
    page.close()
    (batch,) = eventually(lambda: finished_batches(tmp_path / "workspace"))
    assert batch_episodes(batch)[0].header.frames > seen


def test_the_canvases_show_engine_and_game_on_the_same_keys(page, link, engine, arena, tmp_path):
    visit(page, f"{link}?chunks=plain")
    page.check("#beside")
    page.locator("aside.side-0").get_by_title(engine.starts[2].players[0].name, exact=True).click()
    fight(page)
    page.keyboard.down("KeyD")
    page.keyboard.down("Numpad8")
    frames(page, 30)
    keys, frame = saved_keys(page, tmp_path), shown(page)
    assert keys[:, 0, Key.RIGHT].any() and keys[:, 1, Key.LIGHT_KICK].any()
    match = engine.start(engine.starts[2])
    generated = np.concatenate([match.step(keys[first : first + 8]) for first in range(0, frame, 8)])
    assert np.array_equal(pixels(page, "generated"), generated[frame - 1])
    assert np.array_equal(pixels(page, "real"), arena.render(engine.starts[2].state, keys)[frame])
    expect(page.locator("#mode")).to_have_text("Plain chunks")
    expect(page.locator("#delay")).to_contain_text("ms")


def test_all_sixteen_keys_count_even_as_the_shortest_taps(page, link, tmp_path):
    visit(page, link)
    fight(page)
    codes = ["KeyW", "KeyA", "KeyS", "KeyD", "KeyU", "KeyI", "KeyJ", "KeyK"]
    codes += ["ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight", "Numpad7", "Numpad8", "Numpad4", "Numpad5"]
    for code in codes:
        # Down and up in one turn of the page's loop, with the name that another layout or NumLock might give.
        page.evaluate(
            "(key) => ['keydown', 'keyup'].forEach((type) => dispatchEvent(new KeyboardEvent(type, key)))",
            {"code": code, "key": "Home"},
        )
        frames(page, 20 if code == codes[-1] else 3)
    assert np.argwhere(saved_keys(page, tmp_path).reshape(-1, 16))[:, 1].tolist() == list(range(16))


def test_losing_focus_releases_every_key(page, link, tmp_path):
    visit(page, link)
    fight(page)
    page.keyboard.down("KeyA")
    frames(page, 3)
    page.evaluate("dispatchEvent(new Event('blur'))")
    frames(page, 20)
    keys = saved_keys(page, tmp_path)
    assert keys.any() and not keys[-1].any()


def test_presets_and_rebinding_hold_after_a_reload_that_recovers(page, link, tmp_path):
    visit(page, link)
    fight(page)
    page.click("#open-controls")
    page.get_by_role("button", name="Laptop").click()
    page.locator("#bindings .side-0 button").nth(Key.JUMP).click()
    page.keyboard.press("Space")
    page.reload()
    enter(page, "ready")
    fight(page)
    page.keyboard.press("Space")
    page.keyboard.press("KeyL")
    frames(page, 20)
    assert np.argwhere(saved_keys(page, tmp_path).any(axis=0)).tolist() == [[0, Key.JUMP], [1, Key.HEAVY_KICK]]


def test_the_chord_check_names_the_keys_that_do_not_arrive(page, link):
    visit(page, link)
    page.click("#open-controls")
    for code in ("KeyW", "KeyD", "KeyU", "ArrowUp", "ArrowLeft"):
        page.keyboard.down(code)
    expect(page.locator("#chords li").first).to_contain_text("Not arriving: #7")
    page.keyboard.down("Numpad7")
    expect(page.locator("#chords li").first).to_contain_text("All six arrive")


def test_the_first_gamepad_goes_to_the_person_who_faces_the_policy(page, link, tmp_path):
    page.add_init_script(
        "navigator.getGamepads = () => [null, {axes: [-1, 0], buttons: [{pressed: true}, {pressed: false}]}]"
    )
    visit(page, link)
    page.locator("aside.side-0 input").check()
    fight(page)
    frames(page, 20)
    keys = saved_keys(page, tmp_path)
    assert keys[:, 0].any()
    assert np.flatnonzero(keys[-1, 1]).tolist() == [Key.LEFT, Key.LIGHT_KICK]


def test_pause_stops_the_match_and_full_screen_takes_the_stage(page, link, tmp_path):
    visit(page, link)
    fight(page)
    page.keyboard.press("Escape")
    enter(page, "paused")
    rows = [len(saved_keys(page, tmp_path)) for _ in range(3)]
    assert rows[1] == rows[2]
    page.keyboard.press("Escape")
    frames(page, 5)
    page.click("#full-screen")
    expect(page.locator("#stage:fullscreen")).to_be_visible()


def test_a_slow_engine_plays_in_slow_motion_and_says_so(page, link, monkeypatch):
    step = Match.step
    monkeypatch.setattr(Match, "step", lambda match, keys: time.sleep(0.6) or step(match, keys))
    visit(page, link)
    fight(page)
    expect(page.locator("#slow")).to_contain_text("Slow motion")
    expect(page.locator("#mode")).to_have_text("Plain chunks")


def test_names_from_a_game_file_stay_text(page, venue, stack):
    name, cast = "<b id=marked>x</b>", venue.cast
    portraits = {own if index else name: picture for index, (own, picture) in enumerate(cast.portraits.items())}
    start = replace(
        cast.starts[0], players=tuple(replace(cast.starts[0].players[0], name=own) for own in portraits)[:2]
    )
    venue.cast = replace(cast, game=cast.game.model_copy(update={"name": name}), portraits=portraits, starts=[start])
    visit(page, stack.enter_context(serving(venue)))
    expect(page.locator("#venue")).to_contain_text(name)
    expect(page.locator(".name").first).to_have_text(name)
    expect(page.locator("#marked")).to_have_count(0)


def test_a_game_is_set_up_on_the_page_and_then_passes_verify(page, stack, boxing_file, tmp_path, cli):
    path = boxing_file(starts=None, boot=[{"frames": 30}])
    venue = stack.enter_context(recording_venue(recording_workspace(tmp_path / "workspace", path)))
    page.goto(stack.enter_context(serving(venue)))
    page.wait_for_url("**/setup.html")
    for button, wait in (("Coin", 20), ("Start", 40)):
        frames(page, 1)
        page.locator("aside.side-0").get_by_role("button", name=button).click()
        frames(page, wait)
    page.click("#pause")
    for panel, name in zip(page.locator("[type=text]").all(), ("wasd <b>", "1997"), strict=True):
        panel.press_sequentially(name)
    screen = page.locator("figure canvas").bounding_box()
    for corners in ([(32, 42), (56, 84)], [(112, 126), (128, 168)]):
        for (x, y), act in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
            page.mouse.move(screen["x"] + screen["width"] * x / 160, screen["y"] + screen["height"] * y / 210)
            act()
    page.click("#keep")
    expect(page.locator("#banner")).to_contain_text("Saved")
    page.click("#record")
    enter(page, "ready")
    expect(page.locator(".name")).to_have_text(["wasd <b>", "1997"])
    with open_game(path) as game:
        assert [picture.shape for picture in game.portraits.values()] == [(42, 24, 3), (42, 16, 3)]
        assert (game.portraits["wasd <b>"].min(axis=2) > 200).any() and (game.portraits["1997"].max(axis=2) < 30).any()
    assert "FAILED" not in cli("verify", "--workspace", tmp_path / "workspace")
    assert not finished_batches(tmp_path / "workspace")
