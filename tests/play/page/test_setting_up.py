from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from wantofight import open_game
from wantofight.collectors.discovery.audit import Audit
from wantofight.collectors.discovery.findings import Finding
from wantofight.collectors.game_file import BUILT_IN, read_spec
from wantofight.collectors.rollouts.recording import unsaved_rounds
from wantofight.episodes.checks import Check
from wantofight.episodes.dataset import finished_batches

from .acts import answer, frames, reach, visit


def drag(page, *corners):
    """In Boxing's pixels."""
    screen = page.locator("figure canvas").bounding_box()
    for (x, y), act in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(screen["x"] + screen["width"] * x / 160, screen["y"] + screen["height"] * y / 210)
        act()


def pause_and_name(page, *names):
    page.click("#pause")
    for field, name in zip(page.locator("[type=text]").all(), names, strict=True):
        field.clear()
        field.press_sequentially(name)


def press(page, button, rows):
    with page.expect_response("**/presses"):
        page.locator("aside.side-0").get_by_role("button", name=button).click()
    frames(page, rows)


def test_a_game_is_set_up_from_power_on_and_then_passes_verify(page, recording, boxing_file, tmp_path, cli):
    path = boxing_file(starts=None, boot=[{"frames": 30}])
    page.goto(recording(path).link)
    page.wait_for_url("**/setup.html")
    expect(page.get_by_text("Press Coin and Start")).to_be_visible()
    press(page, "Coin", 10)
    press(page, "Start", 30)
    pause_and_name(page, "wasd <b>", "1997")
    drag(page, (32, 42), (56, 84))
    drag(page, (112, 126), (128, 168))
    page.click("#keep")
    expect(page.locator("#notice")).to_contain_text("Saved")
    picture, notice = page.locator("figure").bounding_box(), page.locator("#notice").bounding_box()
    assert notice["y"] >= picture["y"] + picture["height"]
    page.click("#record")
    reach(page, "ready")
    expect(page.locator(".name")).to_have_text(["wasd <b>", "1997"])
    with open_game(path) as game:
        assert [picture.shape for picture in game.portraits.values()] == [(42, 24, 3), (42, 16, 3)]
        assert (game.portraits["wasd <b>"].min(axis=2) > 200).any() and (game.portraits["1997"].max(axis=2) < 30).any()
    assert "FAILED" not in cli("verify", "--workspace", tmp_path)


def test_a_built_in_game_gets_one_start_from_a_double_click_and_none_in_one_player_mode(page, recording, tmp_path):
    shipped, copy = BUILT_IN["boxing"].read_bytes(), tmp_path / "games/boxing.yaml"
    visit(page, recording("boxing").link)
    page.click("#setup")
    expect(page.get_by_text("The fight is already on")).to_be_visible()
    expect(page.get_by_text("Press Coin and Start")).to_be_hidden()
    page.locator("aside.side-0 summary").click()
    expect(page.locator("aside.side-0").get_by_text("one-player mode")).to_be_visible()
    press(page, "Coin", 10)
    pause_and_name(page, "left", "right")
    page.click("#keep")
    expect(page.locator("#notice")).to_contain_text("keys do nothing here")
    assert not [path for path in tmp_path.glob("games/**/*") if path.is_file()]

    page.click("#reset")
    answer(page, "Reset")
    reach(page, "playing")
    frames(page, 1)
    pause_and_name(page, "left", "right")
    drag(page, (32, 42), (56, 84))
    page.keyboard.press("Escape")
    answer(page, "Stay")
    page.dblclick("#keep")
    expect(page.locator("#saved-starts span")).to_have_text(["white v black", "left v right"])

    page.locator("[type=text]").last.click()
    page.keyboard.press("Escape")
    page.keyboard.down("KeyD")
    expect(page.locator("aside .held")).to_have_text("Dright")
    expect(page.locator("[type=text]").last).to_have_value("right")
    page.get_by_role("button", name="Remove").first.click()
    answer(page, "Remove")
    expect(page.locator("#saved-starts span")).to_have_text(["left v right"])
    assert [start.players for start in read_spec(str(copy)).starts] == [("left", "right")]
    page.click("#record")
    expect(page.locator(".name")).to_have_text(["left", "right"])
    assert BUILT_IN["boxing"].read_bytes() == shipped
    assert not finished_batches(tmp_path) and not unsaved_rounds(tmp_path)


def test_a_start_that_does_not_work_leads_to_the_page_that_removes_it(page, recording, boxing_file):
    server = recording(path := boxing_file(cross=[{"rows": 1}]))
    page.goto(server.link)
    expect(page.locator("#problem")).to_contain_text("did not change sides")
    page.get_by_role("button", name="Remove").click()
    answer(page, "Remove")
    expect(page.locator("#notice")).to_have_text("Removed.")
    assert read_spec(path).starts == ()
    server.stop()
    reach(page, "offline")
    expect(page.locator("nav button:enabled, aside button:enabled")).to_have_text(["Controls"])


def test_a_typo_in_the_game_file_is_shown_until_it_is_mended(page, recording, boxing_file):
    path = Path(boxing_file())
    page.goto(f"{recording(str(path)).link}setup.html")
    expect(page.locator("#saved-starts span")).to_have_text(["white v black"])
    whole = path.read_text()
    for typo, cause in [("warm_upp: 3", "warm_upp"), ("a: [", "not valid YAML")]:
        path.write_text(f"{whole}\n{typo}\n")
        expect(page.locator("#problem")).to_contain_text(cause)
        expect(page.locator("#saved-starts span")).to_have_text(["white v black"])
        expect(page.locator("#record")).to_be_hidden()
    path.write_text(whole)
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator("#record")).to_be_visible()


def test_a_second_tab_takes_the_console_and_the_first_saves_nothing_that_it_did_not_show(page, recording, boxing_file):
    link, other = recording(path := boxing_file(starts=None)).link, page.context.new_page()
    for tab in (page, other):
        tab.goto(f"{link}setup.html")
        frames(tab, 1)
    reach(page, "paused")
    expect(page.locator("#notice")).to_contain_text("Another tab is playing")
    for field, name in zip(page.locator("[type=text]").all(), ("one", "two"), strict=True):
        field.fill(name)
    page.click("#keep")
    expect(page.locator("#notice")).to_contain_text("no longer at this frame")
    assert read_spec(path).starts == ()


def test_controls_gives_the_second_player_another_key(page, recording, boxing_file):
    page.goto(f"{recording(boxing_file(starts=None)).link}setup.html")
    frames(page, 1)
    page.click("#open-controls")
    reach(page, "paused")
    page.locator("#bindings .pad.side-1").get_by_text("light punch").click()
    page.keyboard.press("KeyM")
    page.get_by_role("button", name="Done").click()
    page.click("#pause")
    page.keyboard.down("KeyM")
    expect(page.locator("aside.side-1 .held")).to_have_text("Mlight punch")


def test_doubtful_findings_are_in_sight_above_the_button_that_writes_them(page, recording, boxing_file, monkeypatch):
    findings = [Finding(f"thing {n}", "likely" if n > 8 else "sure", "as some trials showed " * 5) for n in range(12)]
    found = SimpleNamespace(findings=findings, checks=[Check("health", False, "it never falls")])
    monkeypatch.setattr("wantofight.play.discovery.audit", lambda *_: Audit([], {"lag": 3}, found))
    page.goto(f"{recording(boxing_file(starts=None)).link}setup.html")
    frames(page, 1)
    page.click("#pause")
    page.click("#discover")
    expect(doubts := page.locator("#doubts li")).to_contain_text(["it never falls", "thing 9", "thing 10", "thing 11"])
    for doubt in doubts.all():
        expect(doubt).to_be_in_viewport(ratio=0.99)
        assert doubt.bounding_box()["y"] < page.locator("#take").bounding_box()["y"]


@pytest.mark.slow
def test_discover_gives_a_bare_game_file_boxes_that_follow_the_fighters(page, recording, boxing_file, monkeypatch):
    monkeypatch.setattr("wantofight.play.discovery.EFFORT", 0.05)
    path = Path(boxing_file(starts=None, players=None, round_over=None))
    before = path.read_bytes()
    page.goto(recording(str(path)).link)
    page.wait_for_url("**/setup.html")
    frames(page, 2)
    expect(page.locator(".found")).to_have_count(0)
    page.click("#pause")
    page.click("#discover")
    expect(page.locator("#discovery")).to_contain_text("Proposed: players", timeout=300_000)
    expect(page.locator(".found")).to_have_count(2)
    assert path.read_bytes() == before
    page.click("#pause")
    left = page.locator(".found.side-0").evaluate("box => box.style.left")
    page.keyboard.down("KeyD")
    page.wait_for_function(
        "left => parseFloat(document.querySelector('.found').style.left) > parseFloat(left) + 5", arg=left
    )
    page.click("#take")
    expect(page.locator("#notice")).to_contain_text("Written")
    assert [player.left.address for player in read_spec(str(path)).players] == [32, 33]
    assert path.with_name("game.yaml.before-1").read_bytes() == before
