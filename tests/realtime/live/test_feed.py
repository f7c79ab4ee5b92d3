"""What the window is told about a source."""

import time
from contextlib import closing
from types import SimpleNamespace

from realtime.live import feed as feeds
from realtime.live.feed import Feed
from realtime.live.messages import Opened
from realtime.live.ring import FrameRef
from realtime.live.supervisor import Role
from realtime.live.worker import Failed
from realtime.settings import Settings


def test_a_stalled_camera_loses_its_lines_and_its_rate_and_says_reconnecting(monkeypatch):
    shown, capture = [], Role("capture", "cam0")
    viewer = SimpleNamespace(is_idle=lambda _: True, send=lambda _, overlay: shown.append(overlay))
    with closing(Feed("cam0", "0", Settings(), viewer)) as feed:
        ref = FrameRef(0, (9, 16, 3), (16, 9), time.perf_counter(), None, None)
        for message in (Opened(True), ref):
            feed.handle(capture, message)
        feed.published(ref, ["someone"], {})
        feed.show({}, "builtin on cpu")
        later_s = time.perf_counter() + 4
        monkeypatch.setattr(feeds, "time", SimpleNamespace(perf_counter=lambda: later_s))
        feed.handle(capture, Failed("No picture comes."))
        feed.show({}, "builtin on cpu")
    seen = [(overlay.people, "fps" in overlay.caption, overlay.notice) for overlay in shown]
    assert seen == [(["someone"], True, None), ([], False, "Reconnecting")]
