"""What a new visitor meets: the demo, the countdown, a match with a winner, and a phone's controls."""

import numpy as np
from playwright.sync_api import expect

from wantofight import Engine
from wantofight.episodes.keys import Key
from wantofight.flows.live import engine_environment
from wantofight.play.server import serving

from .acts import fight, frames, hurry, reach, saved_keys, taken, visit

SCENES = """() => {
    window.scenes = [];
    new MutationObserver(() => {
        const title = document.querySelector("#banner strong")?.textContent;
        if (title) scenes.push(document.querySelector("#stage").dataset.frame ? title : `${title} (still)`);
    }).observe(document.querySelector("#banner"), { childList: true });
}"""


def test_it_opens_on_a_demo_and_then_counts_down_two_rounds_to_a_winner_and_a_rematch(
    open_page, bundle, add_opponent, add_reader, stack, tmp_path
):
    add_opponent(bundle)
    add_reader(bundle)
    page, downloads = open_page(reduced_motion="no-preference"), []
    page.on("download", lambda download: downloads.append(download.suggested_filename))
    page.goto(stack.enter_context(serving(engine_environment(Engine.load(bundle), [], None, tmp_path))))
    reach(page, "demo")
    frames(page, 1)
    expect(page.locator("#banner")).to_contain_text("neural network draws every frame")
    expect(page.locator("#generated .plate small")).to_have_text(["Computer"] * 2)
    expect(page.locator("#rivals button")).to_have_text(["easy", "normal", "hard", "two players"])
    expect(page.locator("#save")).to_be_disabled()
    hurry(page)
    page.evaluate(SCENES)
    page.keyboard.press("Enter")
    reach(page, "over")
    one_round = ["3 (still)", "2 (still)", "1 (still)", "Fight! (still)", "K.O."]
    assert page.evaluate("scenes") == [*one_round, *one_round, "You win!"]
    expect(page.locator("#generated .plate small")).to_have_text(["You", "Computer, easy"])
    assert [page.locator(f"#generated .plate.side-{player} .won").count() for player in (0, 1)] == [2, 0]
    with page.expect_download(lambda download: "2" in download.suggested_filename):
        page.click("#save")
    assert downloads == ["round-1-match.zip", "round-2-match.zip"]
    hurry(page, 10**6)
    page.get_by_role("button", name="Rematch").click()
    expect(page.locator("#banner")).to_have_text("3Round 1")
    expect(page.locator(".won")).to_have_count(0)


def test_two_thumbs_play_on_a_phone_that_is_upright_and_then_sideways(open_page, link, tmp_path):
    page = open_page(viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True)
    visit(page, link)
    fight(page)
    screen = page.context.new_cdp_session(page)

    def touch(kind, *places):
        boxes = [(page.locator(selector).bounding_box(), x, y) for selector, x, y in places]
        points = [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for box, x, y in boxes]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    for (width, height), attack in (((375, 667), Key.LIGHT_PUNCH), ((667, 320), Key.HEAVY_KICK)):
        page.set_viewport_size({"width": width, "height": height})
        picture = page.locator("#generated canvas").bounding_box()
        assert picture["width"] > 280
        for part in page.locator("#stick, #attacks b, #pause").all():
            expect(part).to_be_in_viewport(ratio=0.99)
            box = part.bounding_box()
            assert any(
                box[edge] >= picture[edge] + picture[size] or picture[edge] >= box[edge] + box[size]
                for edge, size in (("x", "width"), ("y", "height"))
            )
        down, forward = ("#stick", 0.5, 0.9), ("#stick", 0.9, 0.5)
        for kind, places, held in (
            ("touchStart", [down], [Key.CROUCH]),
            ("touchMove", [forward], [Key.RIGHT]),
            ("touchStart", [forward, (f"[data-key='{attack.value}']", 0.5, 0.5)], [Key.RIGHT, attack]),
            ("touchEnd", [], []),
        ):
            touch(kind, *places)
            expect(page.locator("#touch .held" + "".join(f":not([data-key='{k.value}'])" for k in held))).to_have_count(
                0
            )
            expect(page.locator("#touch .held")).to_have_count(len(held))
            taken(page)
    page.tap("#pause")
    reach(page, "paused")
    chords = {tuple(np.flatnonzero(row)) for row in saved_keys(page, tmp_path)[:, 0]}
    assert chords >= {(Key.CROUCH,), (Key.RIGHT,), (Key.RIGHT, Key.LIGHT_PUNCH), (Key.RIGHT, Key.HEAVY_KICK)}
