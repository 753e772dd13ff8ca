"""What a person does on the pages. Every wait is for a condition, never for a time."""

import zipfile

import pytest

from wantofight.episodes.trace import read_trace
from wantofight.ops.browsers import BROWSERS, until

in_both = pytest.mark.parametrize("page", BROWSERS, indirect=True)


def reach(page, state):
    until(page, "(state) => document.body?.dataset.state === state", state)


def visit(page, link):
    page.goto(link)
    reach(page, "ready")


def shown(page):
    return int(page.evaluate("document.querySelector('#stage').dataset.frame") or 0)


def frames(page, count):
    until(page, "(frame) => document.querySelector('#stage').dataset.frame >= frame", shown(page) + count)


def hurry(page, milliseconds=0):
    """Sets how long each count and each result is shown."""
    page.evaluate(
        """async (time) => {
            const address = new URL("match.js", location).href;
            const { TIMES } = await import(await (window.relabelled?.(address) ?? address));
            for (const name in TIMES) TIMES[name] = time;
        }""",
        milliseconds,
    )


def push(page, name, within=""):
    page.click(f'{within} button:text-is("{name}")')


def two_players(page):
    push(page, "two players")


def fight(page):
    hurry(page)
    page.keyboard.press("Enter")
    frames(page, 1)


def taken(page):
    """Waits until a frame has followed every key event so far, by which the server has them in its trace."""
    until(page, "() => window.unanswered.size === 0")


def answer(page, choice):
    push(page, choice, "#question")


def saved_keys(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    return read_trace(folder / zipfile.ZipFile(download.value.path()).extract("keys.csv", folder))
