"""The video again, with what was found drawn on it. H.264 that a browser plays, with no sound."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from models.common.boxes import as_boxes, centres
from models.common.drawing import colour_of, draw_head, draw_sight, draw_text, pixel
from models.common.images import Image, read_image, write_image
from models.overlay import draw_people
from realtime.analysis.export.privacy import Concealer
from realtime.analysis.inference import prefetched, timed
from realtime.analysis.inputs import Input
from realtime.analysis.scoring import Scorer
from realtime.attention.regions import Regions, placed
from realtime.settings import Settings
from realtime.types import Person
from realtime.ui.overlay import as_drawn, draw_regions
from realtime.video.decoder import Video
from realtime.video.transform import Transform

TIME_BASE = Fraction(1, 90000)
CAPTIONS = {"camera": "at the camera", "out_of_frame": "out of frame", "other": "elsewhere"}


class Painter:
    """Call it with each frame in order."""

    def __init__(self, scorer: Scorer, conceal: Concealer) -> None:
        self._scorer, self._labels, self._conceal = scorer, scorer.names.labels, conceal
        self._frames = self._people()

    def __call__(self, image: Image) -> Image:
        image = image.copy()
        time_s, people, marks = next(self._frames)
        self._conceal(image, time_s)
        at = self._scorer.tracks.at(np.array([time_s]))
        boxes = {name: tuple(box) for name, (box,) in at.items() if not np.isnan(box[0])}
        draw_regions(image, regions := placed(self._scorer.regions, boxes))
        own = [as_drawn(person) for person, mark in zip(people, marks, strict=True) if not mark]
        draw_people(image, own, [p.id for p in own], [self._labels[p.id] for p in own])
        for person, mark in zip(people, marks, strict=True):
            (kind, name, _), colour = person.target, colour_of(person.id)
            name = self._labels[int(name)] if name and kind == "person" else name
            words = f"at {name}" if name else ""
            if mark:
                self._draw_set_target(image, person, people, regions)
                words = f"{words or CAPTIONS.get(kind, kind)} ({mark})"
            if words:
                draw_text(image, words, pixel(image, (person.head[0], person.head[3])), colour)
        return image

    def _draw_set_target(
        self, image: Image, person: Person, people: list[Person], regions: Regions
    ) -> None:
        """The gaze model's heatmap would contradict it, so there is only a line to its middle."""
        (kind, name, _), colour = person.target, colour_of(person.id)
        points = [
            centres(as_boxes(p.head))[0] for p in people if (kind, name) == ("person", str(p.id))
        ]
        if kind == "region" and name and name in regions:
            points.append(np.mean(regions[name].corners, 0))
        for point in points:
            draw_sight(image, person.head, point, colour)
        draw_head(image, person.head, colour)
        draw_text(image, self._labels[person.id], pixel(image, person.head[:2]), colour)

    def _people(self) -> Iterator[tuple[float, list[Person], list[str]]]:
        """Each frame's time, its people, and for each what replaced the gaze model's target."""
        plain = replace(self._scorer, corrections={}, adapter=None).chunks()
        for scored, own in zip(self._scorer.chunks(), plain, strict=True):
            people = scored.chunk.people.with_targets(scored.targets)
            rows_of = zip(scored.corrected, scored.targets, own.targets, strict=True)
            marks = ["corrected" if c else "adapted" * (a[:2] != b[:2]) for c, a, b in rows_of]
            for start_s, _, rows in scored.chunk.frames():
                yield start_s, people[rows], marks[rows]


def write_overlay(
    path: Path, source: Input, paint: Painter, settings: Settings, made_by: Mapping[str, Any]
) -> None:
    transform = Transform.of(settings)
    if source.is_photo:
        write_image(path, paint(transform.image(read_image(source.path))))
        return
    pixels = transform.pixels_before(settings.most_pixels)
    with (
        closing(Video(str(source.path), pixels)) as video,
        closing(
            prefetched((paint(transform.image(p.image)), span) for p, span in timed(video, []))
        ) as frames,
        av.open(str(path.absolute()), "w", options={"movflags": "+faststart"}) as file,
    ):
        file.metadata["comment"] = json.dumps(made_by)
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
