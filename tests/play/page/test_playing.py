import json
import mimetypes
import time
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from wantofight import WanToFightError
from wantofight.episodes.keys import Key
from wantofight.models.engine import Match
from wantofight.ops.browsers import shows, until
from wantofight.play.menu import Menu
from wantofight.play.server import serving

from .acts import answer, fight, frames, hurry, in_both, push, reach, saved_keys, taken, two_players, visit

FITS = """() => [...document.querySelectorAll("#generated .plate span")].map((name) => {
    const range = new Range(), plate = name.closest(".plate").getBoundingClientRect();
    range.selectNodeContents(name);
    const { left, right, top, bottom } = range.getBoundingClientRect();
    return left >= plate.left && right <= plate.right && top >= plate.top - 1 && bottom <= plate.bottom;
})"""


def still(page):
    """The frame's number and both its pictures, read in one turn of the page's loop."""
    frame, width, *pictures = page.locator("#stage").evaluate(
        """(stage) => {
            const canvases = [...stage.querySelectorAll("canvas")], { width, height } = canvases[0];
            const pixels = (canvas) => canvas.getContext("2d").getImageData(0, 0, width, height).data.join();
            return [Number(stage.dataset.frame), width, ...canvases.map(pixels)];
        }"""
    )
    return frame, *(np.array(text.split(","), np.uint8).reshape(-1, width, 4)[..., :3] for text in pictures)


def test_the_canvases_show_engine_and_game_on_the_same_keys(page, link, engine, arena, tmp_path):
    """The real game joins a paused match, and then keeps step with it."""
    visit(page, f"{link}?chunks=plain")
    page.locator("aside.side-0").get_by_title(engine.starts[2].players[0].name, exact=True).click()
    two_players(page)
    fight(page)
    page.keyboard.down("KeyD")
    page.keyboard.down("KeyO")
    taken(page)
    expect(page.locator("#delay")).to_contain_text("ms")
    page.keyboard.press("Escape")
    page.check("#beside")
    expect(page.locator("#stage")).to_have_attribute("data-pictures", "2")
    reach(page, "paused")
    views = [still(page)]
    page.keyboard.press("Enter")
    frames(page, 5)
    views.append(still(page))
    keys = saved_keys(page, tmp_path)
    assert keys[:, 0, Key.RIGHT].any() and keys[:, 1, Key.LIGHT_KICK].any()
    match = engine.start(engine.starts[2])
    generated = np.concatenate([match.step(keys[first : first + 8]) for first in range(0, views[-1][0], 8)])
    real = arena.render(engine.starts[2].state, keys)
    for frame, *pictures in views:
        assert np.array_equal(pictures, [real[frame], generated[frame - 1]])
    expect(page.locator("#mode")).to_have_text("Plain chunks")


def test_nothing_ends_a_match_without_asking(page, link, tmp_path):
    visit(page, link)
    names = page.locator(".name").all_text_contents()
    fight(page)
    # One who plays alone has the other player's keys too.
    page.keyboard.press("KeyI")
    taken(page)
    for state in ("paused", "playing"):
        page.keyboard.press("Enter")
        reach(page, state)
    another = page.locator("aside.side-0 .roster button[aria-pressed=false]:enabled").first
    computer = page.locator("aside.side-1").get_by_label("Computer")
    for control, key in ((another, "Enter"), (computer, "Escape"), (page.locator("#end"), "Enter")):
        control.click()
        reach(page, "paused")
        page.keyboard.press(key)
        reach(page, "playing")
    expect(page.locator(".name")).to_have_text(names)
    expect(computer).to_be_checked()
    another.click()
    answer(page, "End match")
    reach(page, "ready")
    expect(page.locator(".name").first).not_to_have_text(names[0])
    assert saved_keys(page, tmp_path)[:, 0, Key.LIGHT_PUNCH].any()


def test_the_page_opens_on_the_usual_sides_and_marks_who_is_who_in_any_window(page, link, engine):
    usual = [start for start in engine.starts if start.players[0].box < start.players[1].box]
    assert usual[0] is not engine.starts[0]
    visit(page, link)
    expect(page.locator("#generated .plate span")).to_have_text([player.name for player in usual[0].players])
    for width, height in ((1280, 720), (1000, 540), (800, 600), (640, 400), (375, 667)):
        page.set_viewport_size({"width": width, "height": height})
        for part in page.locator(
            "nav button:visible, #keys kbd:visible, #moves, #generated canvas, #generated .plate"
        ).all():
            expect(part).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#generated canvas").bounding_box()["width"] > 280
    page.set_viewport_size({"width": 1280, "height": 720})
    page.click("#full-screen")
    expect(page.locator(":fullscreen #generated .plate .who")).to_have_text(["1P", "2P"])
    screen = page.locator("#generated canvas").bounding_box()
    for name, player in zip(("1P", "2P"), usual[0].players, strict=True):
        mark = page.locator("#generated .marks").get_by_text(name).bounding_box()
        middle = (mark["x"] + mark["width"] / 2 - screen["x"]) * engine.size[0] / screen["width"]
        assert player.box[0] < middle < player.box[2]
    fight(page)
    page.evaluate("document.exitFullscreen()")
    reach(page, "paused")


@pytest.mark.parametrize("page", ["firefox"], indirect=True)
def test_a_page_follows_its_server_to_another_cast_whose_names_stay_whole_and_stay_text(page, environment, stack):
    server = stack.enter_context(ExitStack())
    visit(page, link := server.enter_context(serving(environment)))
    page.click(f"aside.side-0 [title='{environment.cast.starts[2].players[0].name}']")
    fight(page)
    server.close()
    reach(page, "offline")
    shows(page, "header dd", ["–"] * 3)  # noqa: RUF001
    shows(page, "#begin:enabled, #end:enabled, #save:enabled", [])

    names, cast = ["<b id=marked>x</b>", "W" * 40], environment.cast
    players = tuple(replace(player, name=name) for player, name in zip(cast.starts[0].players, names, strict=True))
    environment.cast = replace(
        cast,
        game=cast.game.model_copy(update={"name": names[0]}),
        portraits={player.name: player.portrait for player in players},
        starts=[replace(cast.starts[0], players=players)],
    )
    stack.enter_context(serving(environment, urlsplit(link).port))
    shows(page, ".name", names)
    reach(page, "ready")
    shows(page, "#title", names[0])
    shows(page, "#marked", [])
    shows(page, "#save:disabled", "")
    page.set_viewport_size({"width": 375, "height": 667})
    assert page.evaluate(FITS) == [True, True]

    environment.cast = cast
    hurry(page)
    page.keyboard.press("Enter")
    shows(page, "aside.side-0 .roster button", [""] * len(cast.portraits))


@in_both
def test_a_page_goes_to_another_engine_with_its_match_and_outlasts_servers_that_offer_others(
    page, environment, stack, monkeypatch
):
    def damaged():
        raise WanToFightError("That bundle is damaged.")

    mimetypes.init()
    # As some Windows PCs have it.
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    tournament, cast, server = copy(environment), environment.cast, stack.enter_context(ExitStack())
    tournament.cast = replace(
        cast, game=cast.game.model_copy(update={"variant": "tournament"}), starts=cast.starts[1:2]
    )
    menu = Menu("yours", {"tournament": lambda: tournament, "damaged": damaged})
    visit(page, link := server.enter_context(serving(environment, menu=menu)))
    shows(page, "#moves b", ["Block"])
    push(page, "damaged")
    shows(page, "#notice", "That bundle is damaged.")
    fight(page)
    push(page, "tournament")
    answer(page, "End match")
    shows(page, "#moves b", ["Block", "Projectile"])
    shows(page, ".name", [player.name for player in cast.starts[1].players])
    page.evaluate("HTMLAnchorElement.prototype.click = function () { window.downloaded = this.download; }, null")
    page.click("#save")
    assert until(page, "() => window.downloaded") == "match.zip"
    page.set_viewport_size({"width": 375, "height": 667})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    for first, served in (("tournament", tournament), ("another", environment)):
        server.close()
        reach(page, "offline")
        server.enter_context(serving(served, urlsplit(link).port, Menu(first, {"damaged": damaged})))
        shows(page, "#engines button", [first, "damaged"])
        reach(page, "ready")


def test_a_slow_engine_plays_in_slow_motion_and_says_so(page, link, monkeypatch):
    step = Match.step
    monkeypatch.setattr(Match, "step", lambda match, keys: time.sleep(0.4) or step(match, keys))
    visit(page, f"{link}?chunks=plain")
    fight(page)
    expect(page.locator("#slow")).to_contain_text("Slow motion")


def test_a_match_pauses_when_another_tab_hides_it(page, link, stack, eventually):
    """Playwright keeps its own pages visible, so these tabs are opened outside its contexts."""
    session, replies = page.context.browser.new_browser_cdp_session(), []
    session.on("Target.receivedMessageFromTarget", lambda event: replies.append(json.loads(event["message"])))

    def open_tab(url):
        stack.callback(session.send, "Target.closeTarget", tab := session.send("Target.createTarget", {"url": url}))
        return tab

    attached = session.send("Target.attachToTarget", open_tab(link))

    def evaluate(expression):
        replies.clear()
        message = {"id": 1, "method": "Runtime.evaluate", "params": {"expression": expression}}
        session.send("Target.sendMessageToTarget", attached | {"message": json.dumps(message)})
        eventually(lambda: session.send("Browser.getVersion") and replies)
        return replies[0].get("result", {}).get("result", {}).get("value")

    status = "`${document.visibilityState} ${document.body?.dataset.state}`"
    eventually(lambda: evaluate(status) == "visible demo")
    assert evaluate(f"document.querySelector('#begin').click(), {status}") == "visible counting"
    open_tab("about:blank")
    eventually(lambda: evaluate(status) == "hidden paused")
