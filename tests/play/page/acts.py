"""What a person does on the pages. Every wait is for a condition, never for a time."""

import zipfile

from playwright.sync_api import expect

from wantofight.episodes.trace import read_trace


def reach(page, state):
    expect(page.locator("body")).to_have_attribute("data-state", state)


def visit(page, link):
    page.goto(link)
    reach(page, "ready")


def until(page, condition, argument=None):
    """`condition` is a JavaScript function. The page's policy forbids the `eval` of Playwright's own wait."""
    page.evaluate(
        f"""async (argument) => {{
            for (const deadline = Date.now() + 60_000; !({condition})(argument); ) {{
                if (Date.now() > deadline) throw Error(document.body.dataset.state + document.body.innerText);
                await new Promise((wake) => setTimeout(wake, 5));
            }}
        }}""",
        argument,
    )


def shown(page):
    return int(page.locator("#stage").get_attribute("data-frame") or 0)


def frames(page, count):
    until(page, "(frame) => document.querySelector('#stage').dataset.frame >= frame", shown(page) + count)


def fight(page):
    page.keyboard.press("Enter")
    frames(page, 1)


def taken(page):
    """Waits until a frame has followed every key event so far, by which the server has them in its trace."""
    until(page, "() => window.unanswered.size === 0")


def answer(page, choice):
    page.locator("#question").get_by_role("button", name=choice, exact=True).click()


def saved_keys(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    return read_trace(folder / zipfile.ZipFile(download.value.path()).extract("keys.csv", folder))
