"""Whether a window can be opened. OpenCV aborts the process if it tries with no display."""

import os
import sys


def why_no_display() -> str | None:
    named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return "there is no display" if sys.platform == "linux" and not named else None
