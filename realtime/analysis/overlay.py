"""The video again, with what was found drawn on it. H.264 that a browser plays, with no sound."""

from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from models.common.boxes import Floats, as_boxes, centres, sizes
from models.common.drawing import colour_of, draw_text, pixel
from models.common.images import Image, read_image, resize, write_image
from models.overlay import draw_people
from realtime.analysis import store
from realtime.analysis.inference import prefetched, timed
from realtime.analysis.inputs import Input
from realtime.analysis.names import Names
from realtime.attention.regions import Regions
from realtime.attention.targets import choose_targets
from realtime.settings import Settings
from realtime.types import Person
from realtime.ui.region_editor import draw_regions
from realtime.video.decoder import Video

TIME_BASE = Fraction(1, 90000)
BLUR_HOLD_S, BLUR_SIZES, BLUR_CELLS = 2.0, 1.5, 4


class Painter:
    """Call it with each frame in order."""

    def __init__(
        self, stored: Path, names: Names, regions: Regions, settings: Settings, blur: bool
    ) -> None:
        self._labels, self._regions, self._settings = names.labels, regions, settings
        self._frames = self._people(names.applied(store.read_chunks(stored)))
        self._heads = _all_heads(stored) if blur else None

    def __call__(self, image: Image) -> Image:
        image = image.copy()
        time_s, people = next(self._frames)
        ids = [person.id for person in people]
        if self._heads:
            for head in _heads_near(time_s, *self._heads):
                _blur(image, head)
        draw_regions(image, self._regions)
        draw_people(image, people, ids, [self._labels[number] for number in ids])
        for person in people:
            kind, name, _ = person.target
            if name:
                words = self._labels[int(name)] if kind == "person" else name
                corner = pixel(image, (person.head[0], person.head[3]))
                draw_text(image, f"at {words}", corner, colour_of(person.id))
        return image

    def _people(self, chunks: Iterator[store.ResultChunk]) -> Iterator[tuple[float, list[Person]]]:
        for chunk in chunks:
            settings = self._settings.attention
            targets = choose_targets(chunk.people, self._regions, settings, chunk.counts)
            people = chunk.people.with_targets(targets)
            for start_s, _, rows in chunk.frames():
                yield start_s, people[rows]


def write_overlay(path: Path, source: Input, paint: Painter, pixels: int, made_by: str) -> None:
    if source.is_photo:
        write_image(path, paint(read_image(source.path)))
        return
    with (
        closing(Video(str(source.path), pixels)) as video,
        closing(prefetched((paint(p.image), span) for p, span in timed(video, []))) as frames,
        av.open(str(path.absolute()), "w", options={"movflags": "+faststart"}) as file,
    ):
        file.metadata["comment"] = made_by
        options = {"preset": "veryfast", "crf": "23"}
        stream: Any = file.add_stream("libx264", rate=round(video.fps) or 1, options=options)
        stream.cctx.pix_fmt, last = "yuv420p", -1
        stream.time_base = stream.cctx.time_base = TIME_BASE
        for image, (start_s, _) in frames:
            if last < 0:  # H.264 for browsers needs even sides
                stream.cctx.height, stream.cctx.width = (n + n % 2 for n in image.shape[:2])
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.time_base = TIME_BASE
            frame.pts = last = max(round(start_s / TIME_BASE), last + 1)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def _all_heads(stored: Path) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Times, ids and boxes, also of ids that the user ignores: a mirror shows a face too."""
    parts = [
        (c.start_s[c.frame_of_row], c.people.ids, c.people.heads) for c in store.read_chunks(stored)
    ]
    times_s, ids, heads = map(np.concatenate, zip(*parts, strict=True))
    return times_s, ids, heads


def _heads_near(time_s: float, times_s: np.ndarray, ids: np.ndarray, heads: Floats) -> Floats:
    """Where each head is; or, for one that was missed, the stretch from before to after."""
    near = np.arange(*times_s.searchsorted([time_s - BLUR_HOLD_S, time_s + BLUR_HOLD_S]))
    boxes = []
    for number in np.unique(ids[near]):
        rows = near[ids[near] == number]
        ends = heads[np.r_[rows[times_s[rows] <= time_s][-1:], rows[times_s[rows] >= time_s][:1]]]
        boxes.append([*ends[:, :2].min(0), *ends[:, 2:].max(0)])
    return as_boxes(boxes)


def _blur(image: Image, head: Floats) -> None:
    reach = sizes(head) * BLUR_SIZES / 2
    (x1, y1), (x2, y2) = (pixel(image, (centres(head) + r).clip(0, 1)) for r in (-reach, reach))
    if (part := image[y1:y2, x1:x2]).size:
        part[:] = cv2.resize(resize(part, BLUR_CELLS, BLUR_CELLS), (x2 - x1, y2 - y1))
