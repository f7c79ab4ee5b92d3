"""Running the models over a whole video or a photo, with no frame skipped."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from models.common.boxes import centres
from models.common.errors import GazelineError
from models.common.files import sha256_of
from models.common.images import image_size, read_image
from models.follower import GazeFollower
from realtime.people.orientation import SidewaysCheck
from realtime.people.tracking import nearest
from realtime.people.watcher import TrackedFrame, Watcher, load_follower
from realtime.settings import Settings
from realtime.types import Frame, FrameResult, People
from realtime.video.decoder import Video
from realtime.video.transform import Transform

T = TypeVar("T")
AHEAD = 6  # enough to even out the frames on which the detector runs
HOLE_S = 0.5  # in a damaged video, a longer gap between frames means that some were lost


@lru_cache(16)
def _follower(settings: Settings, _thread: int) -> GazeFollower:
    return load_follower(settings)


def follower_for(settings: Settings, *, check_files: bool = False) -> GazeFollower:
    """Kept from job to job, one per thread. `check_files` reloads it if a model's file changed."""
    sessions = _follower(settings, threading.get_ident()).sessions.values()
    if check_files and any(sha256_of(s.model.fetch()) != s.sha256 for s in sessions):
        _follower.cache_clear()
    return _follower(settings, threading.get_ident())


def identity(follower: GazeFollower) -> dict[str, Any]:
    sessions = follower.sessions.items()
    return {part: {"name": s.model.name, "sha256": s.sha256} for part, s in sessions}


def infer_photo(
    path: Path, follower: GazeFollower, settings: Settings, info: dict[str, Any]
) -> Generator[FrameResult, None, None]:
    """People are numbered from left to right."""
    image_size(path)  # which refuses an absurd one before it is decoded
    image, people = Transform.of(settings).image(read_image(path)), People.nobody()
    info["size"] = Frame(image).size
    boxes, scores = follower.detector(image, follower.threshold)
    if hint := SidewaysCheck(follower.detector, settings).update(image, 0):
        info["notes"].append(hint)
    kept = nearest(boxes, settings.people.most)
    boxes, scores = boxes[kept], scores[kept]
    if len(order := centres(boxes)[:, 0].argsort()):
        predictions = follower.estimate(image, boxes[order])
        people = People.of(np.arange(len(order)) + 1, boxes[order], scores[order], predictions)
    yield FrameResult(people, 0.0, info["size"])


def infer_video(
    path: Path,
    follower: GazeFollower,
    settings: Settings,
    info: dict[str, Any],
    progress: Callable[[float], None],
    from_s: float = 0,
) -> Generator[FrameResult, None, None]:
    """Decoding, tracking and gaze each have a thread. Adds `size` and `notes` to `info`."""
    watcher = Watcher(settings, follower=follower)
    transform, check = Transform.of(settings), SidewaysCheck(follower.detector, settings)
    pixels = transform.pixels_before(settings.most_pixels)

    def track(frame: Frame, start_s: float) -> TrackedFrame:
        tracked = watcher.track(transform.frame(frame), start_s)
        if hint := check.update(tracked.frame.image, start_s):
            info["notes"].append(hint)
        return tracked

    with (
        closing(Video(str(path.absolute()), pixels, skip_s=from_s)) as video,
        closing(prefetched(timed(video, info["notes"]))) as frames,
        closing(
            prefetched((track(f, start_s), end_s) for f, (start_s, end_s) in frames)
        ) as tracked_frames,
    ):
        for tracked, end_s in tracked_frames:
            info["size"] = tracked.frame.size
            yield replace(watcher.estimate(tracked), end_s=end_s)
            progress(min(end_s / (video.duration_s or np.inf), 1))


def timed(video: Video, notes: list[str]) -> Iterator[tuple[Frame, tuple[float, float]]]:
    """Each frame with the time that it stands for. A broken video gives what it has."""
    last: Frame | None = None
    start_s, broke = 0.0, False
    try:
        for frame in video:
            next_s = frame.media_time_s or 0.0
            if last:
                own_end_s = start_s + last.duration_s
                has_hole = video.is_damaged and next_s > own_end_s + HOLE_S
                yield last, (start_s, own_end_s if has_hole else next_s)
            last, start_s = frame, next_s
    except GazelineError:
        if not last:
            raise
        broke = True
    assert last
    end_s = start_s + last.duration_s
    yield last, (start_s, end_s)
    if (video.duration_s or 0) > end_s + HOLE_S:
        notes.append(f"The video is truncated: it has {end_s:.1f} s of {video.duration_s:.1f} s.")
    elif broke or video.is_damaged:
        notes.append("The video is damaged or truncated: unreadable frames are left out.")


def prefetched(items: Iterator[T]) -> Generator[T, None, None]:
    """Make the next few items in another thread."""
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, items, None) for _ in range(AHEAD))
        try:
            while (item := coming.popleft().result()) is not None:
                coming.append(pool.submit(next, items, None))
                yield item
        finally:
            pool.shutdown(cancel_futures=True)
