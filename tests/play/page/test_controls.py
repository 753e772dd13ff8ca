import json

import numpy as np
from playwright.sync_api import expect

from wantofight.episodes.keys import Key
from wantofight.ops.browsers import shows

from .acts import fight, hurry, in_both, push, reach, saved_keys, taken, two_players, visit


def rebind(page, player, key, code):
    page.click(f"#bindings .pad.side-{player} button:nth-child({key + 1})")
    page.keyboard.press(code)


def has_key(page, player, key, name):
    shows(page, f"aside .pad.side-{player} > :nth-child({key + 1}) b", [name])


def test_all_sixteen_keys_count_even_as_the_shortest_taps_and_losing_focus_releases_them(page, link, tmp_path):
    visit(page, f"{link}?chunks=rollback")
    two_players(page)
    page.click("#open-controls")
    page.get_by_role("button", name="Keypad").click()
    page.get_by_role("button", name="Done").click()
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


@in_both
def test_no_change_of_keys_loses_a_person_s_own_and_no_click_takes_the_keyboard(page, link):
    """The first set of its own is stored as the last release stored it."""
    older = [[f"Digit{number}" for number in range(8)], [f"F{number}" for number in range(1, 9)]]
    page.add_init_script(f"localStorage.setItem('wantofight.custom-bindings.1', '{json.dumps(older)}')")
    visit(page, link)
    visit(other := page.context.new_page(), link)
    for tab, player, key, code in ((page, 0, Key.JUMP, "KeyZ"), (other, 1, Key.CROUCH, "KeyM")):
        tab.bring_to_front()
        tab.click("#open-controls")
        rebind(tab, player, key, code)
        rebind(tab, 0, Key.LEFT, "Enter")
        for each in (page, other):
            has_key(each, player, key, code[-1])
    other.close()
    page.bring_to_front()
    push(page, "Keypad")
    rebind(page, 0, Key.JUMP, "KeyX")
    page.reload()
    reach(page, "ready")
    page.click("#open-controls")
    shows(page, "#layouts [aria-pressed=true]", "My keys 3")
    page.click("#forget")
    shows(page, "#layouts button", ["Laptop", "Keypad", "My keys", "My keys 2"])
    for name, jump, left in (("My keys", "0", "1"), ("My keys 2", "Z", "A")):
        push(page, name)
        has_key(page, 0, Key.JUMP, jump)
        has_key(page, 0, Key.LEFT, left)
    push(page, "Done")

    for control in ("aside.side-0 .roster [aria-pressed=false]:enabled", "#beside-choice", "aside.side-1 label"):
        page.click(control)
        assert page.evaluate("document.activeElement === document.body")
    fight(page)
    for code in ("Space", "KeyZ", "KeyM"):
        page.keyboard.down(code)
    page.keyboard.up("Space")
    shows(page, "aside .held small", ["jump", "crouch"])
    reach(page, "playing")
    for key in ("Escape", "Enter"):
        page.click("#open-controls")
        page.keyboard.press(key)
        shows(page, "dialog[open]", [])
        reach(page, "paused")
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
    hurry(page)
    page.locator("aside.side-0").get_by_label("Computer").check()
    page.locator("aside.side-1").get_by_label("Computer").uncheck()
    expect(page.locator("#generated .plate small")).to_have_text(["Computer", "You"])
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
