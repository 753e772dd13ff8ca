import json

import numpy as np
from playwright.sync_api import expect

from wantofight.episodes.keys import Key

from .acts import fight, reach, saved_keys, taken, visit


def rebind(page, player, key, code):
    page.locator(f"#bindings .pad.side-{player} button").nth(key).click()
    page.keyboard.press(code)


def cap(page, player, key):
    return page.locator(f"aside .pad.side-{player} b").nth(key)


def test_all_sixteen_keys_count_even_as_the_shortest_taps_and_losing_focus_releases_them(page, link, tmp_path):
    visit(page, f"{link}?chunks=rollback")
    fight(page)
    codes = ["KeyW", "KeyA", "KeyS", "KeyD", "KeyU", "KeyI", "KeyJ", "KeyK"]
    codes += ["ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight", "Numpad7", "Numpad8", "Numpad4", "Numpad5"]
    for code in codes:
        # Down and up in one turn of the page's loop, with the name that another layout or NumLock might give.
        page.evaluate(
            "(key) => ['keydown', 'keyup'].forEach((type) => dispatchEvent(new KeyboardEvent(type, key)))",
            {"code": code, "key": "Home"},
        )
        taken(page)
    page.keyboard.down("KeyA")
    page.evaluate("dispatchEvent(new Event('blur'))")
    taken(page)
    keys = saved_keys(page, tmp_path)
    held = np.argwhere(keys.reshape(-1, 16))[:, 1].tolist()
    assert held[:16] == list(range(16)) and set(held[16:]) == {Key.LEFT} and not keys[-1].any()


def test_enter_fights_after_rebinding_and_the_keys_outlast_presets_tabs_and_reloads(page, link, tmp_path):
    visit(page, link)
    visit(other := page.context.new_page(), link)
    page.click("#open-controls")
    preset = page.locator("#controls [aria-pressed=true]")
    expect(preset).to_have_text("Keyboard with a keypad")
    page.get_by_role("button", name="Laptop").click()
    rebind(page, 0, Key.JUMP, "Space")
    rebind(page, 0, Key.LEFT, "Enter")
    expect(preset).to_have_text("My keys")
    expect(cap(other, 0, Key.JUMP)).to_have_text("Space")
    other.click("#open-controls")
    rebind(other, 1, Key.CROUCH, "KeyM")
    expect(cap(page, 1, Key.CROUCH)).to_have_text("M")
    other.close()
    for name in ("Laptop", "My keys"):
        page.get_by_role("button", name=name).click()
        expect(preset).to_have_text(name)
    page.get_by_role("button", name="Done").click()
    fight(page)
    for key in ("Escape", "Enter"):
        page.click("#open-controls")
        page.keyboard.press(key)
        expect(page.locator("#controls")).to_be_hidden()
        reach(page, "paused")
        page.keyboard.press("Enter")
        reach(page, "playing")
    page.reload()
    reach(page, "ready")
    fight(page)
    for code in ("Space", "KeyA", "KeyM", "KeyL"):
        page.keyboard.press(code)
    taken(page)
    held = np.argwhere(saved_keys(page, tmp_path).any(axis=0)).tolist()
    assert held == [[0, Key.JUMP], [0, Key.LEFT], [1, Key.CROUCH], [1, Key.HEAVY_KICK]]


def test_enter_straight_after_a_click_fights_even_if_no_timer_has_run(page, link):
    visit(page, link)
    page.evaluate("window.setTimeout = () => {}")
    page.locator("aside.side-0 .roster button[aria-pressed=false]:enabled").first.click()
    page.keyboard.press("Enter")
    reach(page, "playing")


def test_long_key_names_fit_their_caps_and_the_chord_check_names_what_does_not_arrive(page, link):
    names = {"KeyW": "W", "Space": "Space", "ShiftRight": "Right Shift", "KeyD": "D", "KeyU": "U"}
    names |= {"Backspace": "Back space", "NumpadEnter": "Num Enter", "PageDown": "Page Down", "ArrowUp": "↑"}
    names |= {"ArrowLeft": "←", "Semicolon": ";", "CapsLock": "Caps Lock", "Numpad7": "Num 7"}
    names |= {"NumpadMultiply": "Num *", "Delete": "Delete", "BracketLeft": "["}
    codes = json.dumps([list(names)[:8], list(names)[8:]])
    page.add_init_script(f"localStorage.setItem('wantofight.bindings.1', '{codes}')")
    visit(page, link)
    expect(page.locator("aside .pad b")).to_have_text(list(names.values()))
    misfits = """(words) => words.filter((word) => {
        const range = new Range(), cap = word.parentElement.getBoundingClientRect();
        range.selectNodeContents(word);
        const lines = [...range.getClientRects()], broken = lines.length > word.textContent.split(" ").length;
        return broken || lines.some(({ left, right }) => left < cap.left || right > cap.right);
    }).map((word) => word.textContent)"""
    assert page.locator("aside .pad b, aside .pad small").evaluate_all(misfits) == []
    page.click("#open-controls")
    for code in ("KeyW", "KeyD", "KeyU", "ArrowUp", "ArrowLeft"):
        page.keyboard.down(code)
    expect(page.locator("#chords li").first).to_contain_text("Not arriving: Num 7")
    page.keyboard.down("Numpad7")
    expect(page.locator("#chords li").first).to_contain_text("All six arrive")


def test_a_gamepad_starts_the_match_and_goes_to_the_person_who_faces_the_computer(page, link, gamepad, stack, tmp_path):
    a, start, stick_across, pad_down = 0, 7, 0, 7
    stack.callback(lambda: (gamepad.button(a, 0), gamepad.axis(stick_across, 0), gamepad.axis(pad_down, 0)))
    visit(page, link)
    page.locator("aside.side-0").get_by_label("Computer").check()
    expect(page.locator("#generated .plate.side-0 small")).to_be_visible()
    # A browser takes a button for stuck until it has seen it at rest, so it is pressed until the browser sees that.
    for turn in range(600):
        gamepad.button(a, down := not turn % 2)
        page.wait_for_timeout(100)
        if down and page.evaluate("navigator.getGamepads()[0]?.buttons[0].pressed"):
            break
    assert page.evaluate("navigator.getGamepads()[0].mapping") == "standard"
    gamepad.button(start, 1)
    reach(page, "playing")
    gamepad.button(start, 0)
    gamepad.axis(stick_across, -1)
    gamepad.axis(pad_down, 1)
    expect(page.locator("aside.side-1 .held small")).to_have_text(["left", "crouch", "light kick"])
    taken(page)
    assert np.flatnonzero(saved_keys(page, tmp_path)[-1, 1]).tolist() == [Key.LEFT, Key.CROUCH, Key.LIGHT_KICK]
