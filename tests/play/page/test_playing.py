import json
import time
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
from playwright.sync_api import expect

from wantofight import WanToFightError
from wantofight.episodes.keys import Key
from wantofight.models.engine import Match
from wantofight.play.menu import Menu
from wantofight.play.server import serving

from .acts import answer, fight, frames, reach, saved_keys, taken, visit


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
    fight(page)
    page.keyboard.down("KeyD")
    page.keyboard.down("Numpad8")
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
    page.keyboard.press("KeyU")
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
    expect(computer).not_to_be_checked()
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
        for part in page.locator("nav > :visible, #generated canvas, #generated .plate").all():
            expect(part).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#generated canvas").bounding_box()["width"] > 300
    page.set_viewport_size({"width": 1280, "height": 720})
    page.click("#full-screen")
    expect(page.locator("#stage:fullscreen #generated .plate .who")).to_have_text(["1P", "2P"])
    screen = page.locator("#generated canvas").bounding_box()
    for name, player in zip(("1P", "2P"), usual[0].players, strict=True):
        mark = page.locator("#generated .marks").get_by_text(name).bounding_box()
        middle = (mark["x"] + mark["width"] / 2 - screen["x"]) * engine.size[0] / screen["width"]
        assert player.box[0] < middle < player.box[2]
    fight(page)
    page.evaluate("document.exitFullscreen()")
    reach(page, "paused")


def test_a_page_follows_its_server_to_another_cast_whose_names_stay_text(page, environment, stack):
    server = stack.enter_context(ExitStack())
    visit(page, link := server.enter_context(serving(environment)))
    page.locator("aside.side-0").get_by_title(environment.cast.starts[2].players[0].name, exact=True).click()
    fight(page)
    expect(page.locator("#rate")).not_to_have_text("–")  # noqa: RUF001
    server.close()
    reach(page, "offline")
    expect(page.locator("header dd")).to_have_text(["–"] * 3)  # noqa: RUF001
    expect(page.locator("#begin:disabled, #end:disabled, #save:disabled")).to_have_count(3)

    names, cast = ["<b id=marked>x</b>", "y"], environment.cast
    players = tuple(replace(player, name=name) for player, name in zip(cast.starts[0].players, names, strict=True))
    environment.cast = replace(
        cast,
        game=cast.game.model_copy(update={"name": names[0]}),
        portraits={player.name: player.portrait for player in players},
        starts=[replace(cast.starts[0], players=players)],
    )
    stack.enter_context(serving(environment, urlsplit(link).port))
    expect(page.locator(".name")).to_have_text(names)
    reach(page, "ready")
    expect(page.locator("#title")).to_contain_text(names[0])
    expect(page.locator("#marked")).to_have_count(0)
    expect(page.locator("#save")).to_be_disabled()

    environment.cast = cast
    page.keyboard.press("Enter")
    expect(page.locator("aside.side-0 .roster button")).to_have_count(len(cast.portraits))


def test_the_page_offers_the_other_engines_and_tells_of_the_tournament_s_projectile(page, environment, stack):
    def damaged():
        raise WanToFightError("That bundle is damaged.")

    tournament, cast = copy(environment), environment.cast
    tournament.cast = replace(
        cast, game=cast.game.model_copy(update={"variant": "tournament"}), starts=cast.starts[1:2]
    )
    menu = Menu("yours", {"tournament": lambda: tournament, "damaged": damaged})
    visit(page, link := stack.enter_context(serving(environment, menu=menu)))
    expect(page.locator("#engines button")).to_have_text(["yours", "tournament", "damaged"])
    expect(page.locator(".move:visible")).to_have_count(0)
    fight(page)
    page.get_by_role("button", name="tournament").click()
    answer(page, "End match")
    expect(page.locator("#engines [aria-pressed=true]")).to_have_text("tournament")
    expect(page.locator(".move:visible")).to_have_text(["Projectile: down, forward, punch"] * 2)
    expect(page.locator(".name")).to_have_text([player.name for player in cast.starts[1].players])
    reach(page, "ready")
    fight(page)
    page.set_viewport_size({"width": 375, "height": 667})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.goto(f"{link}engines/damaged/").text() == "That bundle is damaged."


def test_a_slow_engine_plays_in_slow_motion_and_says_so(page, link, monkeypatch):
    step = Match.step
    monkeypatch.setattr(Match, "step", lambda match, keys: time.sleep(0.4) or step(match, keys))
    visit(page, f"{link}?chunks=plain")
    fight(page)
    expect(page.locator("#slow")).to_contain_text("Slow motion")


def test_a_match_pauses_when_another_tab_hides_it(browser, link, stack, eventually):
    """Playwright keeps its own pages visible, so these tabs are opened outside its contexts."""
    session, replies = browser.new_browser_cdp_session(), []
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
    eventually(lambda: evaluate(status) == "visible ready")
    assert evaluate(f"document.querySelector('#begin').click(), {status}") == "visible playing"
    open_tab("about:blank")
    eventually(lambda: evaluate(status) == "hidden paused")
