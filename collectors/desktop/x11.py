"""A window under X11, through python-xlib."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from Xlib import X
from Xlib.display import Display
from Xlib.error import DisplayError, XError
from Xlib.xobject.drawable import Window as Handle

from ...episodes.errors import WanToFightError
from .window import Bounds, Window, only_match

_FIRST_KEYCODE = 8


def connect() -> Display:
    try:
        return Display()
    except DisplayError as error:
        raise WanToFightError(
            f"There is no X display: {error}. Log in to an X11 session, or put `xvfb-run` before the command."
        ) from None


def _visible(parent: Handle) -> Iterator[Handle]:
    for child in parent.query_tree().children:
        # Other programs' windows come and go at any time.
        with suppress(XError):
            if child.get_attributes().map_state == X.IsViewable:
                yield child
                yield from _visible(child)


class X11Window(Window):
    def __init__(self, display: Display, handle: Handle) -> None:
        self._display, self._handle, self._root = display, handle, display.screen().root

    @classmethod
    def titled(cls, title: str) -> "X11Window":
        display = connect()
        handles, name = list(_visible(display.screen().root)), display.intern_atom("_NET_WM_NAME")
        titles = [str(handle.get_full_text_property(name) or handle.get_wm_name() or "") for handle in handles]
        window = cls(display, handles[index := only_match(title, titles)])
        window.title = titles[index]
        return window

    @classmethod
    def of_process(cls, ids: Collection[int]) -> "X11Window | None":
        display = connect()
        for handle in _visible(display.screen().root):
            with suppress(XError):
                owner = handle.get_full_property(display.intern_atom("_NET_WM_PID"), X.AnyPropertyType)
                if owner is not None and owner.value[0] in ids:
                    return cls(display, handle)
        display.close()
        return None

    def bounds(self) -> Bounds | None:
        return self._bounds_of(self._handle)

    def has_focus(self) -> bool:
        focus = self._display.get_input_focus().focus
        return not isinstance(focus, int) and self._handle in self._ancestry(focus)

    def take_focus(self) -> None:
        self._handle.set_input_focus(X.RevertToParent, X.CurrentTime)
        self._display.sync()

    def is_covered(self) -> bool:
        # The root lists its children from the bottom up, and a window manager puts its frame between.
        stack, bounds, ancestry = self._root.query_tree().children, self.bounds(), self._ancestry(self._handle)
        if bounds is None or not ancestry or ancestry[-1] not in stack:
            return True
        above = map(self._bounds_of, stack[stack.index(ancestry[-1]) + 1 :])
        return any(other is not None and bounds.overlaps(other) for other in above)

    def held(self, codes: Sequence[int]) -> list[bool]:
        bits = int.from_bytes(self._display.query_keymap(), "little")
        return [bool(bits >> (code + _FIRST_KEYCODE) & 1) for code in codes]

    def close(self) -> None:
        self._display.close()

    def _bounds_of(self, handle: Handle) -> Bounds | None:
        with suppress(XError):
            attributes = handle.get_attributes()
            if attributes.map_state == X.IsViewable and attributes.win_class == X.InputOutput:
                corner, shape = self._root.translate_coords(handle, 0, 0), handle.get_geometry()
                return Bounds(corner.x, corner.y, shape.width, shape.height)
        return None

    def _ancestry(self, handle: Handle) -> list[Handle]:
        """`handle` and its parents, without the root."""
        chain = []
        with suppress(XError):
            while handle != self._root:
                chain.append(handle)
                handle = handle.query_tree().parent
        return chain
