"""Keys as they were typed, on Linux.

OpenCV's Qt windows give every letter in lower case, and only the last of several quick keys. So the
window's key presses are read from the X server, which sends them to whoever asks.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from Xlib import X, Xatom
from Xlib.display import Display
from Xlib.error import BadWindow

UNICODE = 0x01000000  # the keysyms from here on are this plus a code point
CONTROLS, KEYPAD = range(0xFF08, 0xFF1C), range(0xFF8D, 0xFFBA)  # their low bits are ASCII's


class X11Keys:
    """Of this process's windows."""

    def __init__(self) -> None:
        self._display = Display()
        windows = list(self._own(self._display.screen().root))
        self.has_window = bool(windows)
        for window in windows:
            window.change_attributes(event_mask=X.KeyPressMask)
        self._display.sync()

    def take(self) -> list[int]:
        """The code points of the keys that were pressed since the last call."""
        keys = []
        while self._display.pending_events():
            event = self._display.next_event()
            if event.type == X.MappingNotify:
                self._display.refresh_keyboard_mapping(event)
            elif event.type == X.KeyPress and (key := self._code_point(event.detail, event.state)):
                keys.append(key)
        return keys

    def _own(self, parent: Any, depth: int = 3) -> Iterator[Any]:
        """A window manager puts each window inside a frame or two."""
        owner = self._display.intern_atom("_NET_WM_PID")
        for window in parent.query_tree().children if depth else ():
            with suppress(BadWindow):  # another program's, which has just closed
                found = window.get_full_property(owner, Xatom.CARDINAL)
                if found and found.value[0] == os.getpid():
                    yield window
                elif not found:
                    yield from self._own(window, depth - 1)

    def _code_point(self, keycode: int, state: int) -> int:
        """0 for a key that is no character, such as Shift."""
        second_layout, alt_gr = state >> 13 & 1, bool(state & X.Mod5Mask)
        column = 4 if alt_gr else 2 * second_layout
        plain, shifted = (self._display.keycode_to_keysym(keycode, column + n) for n in (0, 1))
        is_shifted = bool(state & X.ShiftMask) != bool(state & X.Mod2Mask and shifted in KEYPAD)
        keysym = shifted if is_shifted and shifted else plain
        if keysym in CONTROLS or keysym in KEYPAD:
            return int(keysym & 0x7F)
        if not (keysym < 0x100 or UNICODE < keysym < UNICODE + 0x110000):
            return 0
        character = chr(keysym % UNICODE)
        return ord((character.swapcase() if state & X.LockMask else character)[0])
