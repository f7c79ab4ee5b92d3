"""Regions, or areas of interest: named parts of the picture, and the TOML file that holds them."""

import threading
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, model_validator

from models.common.boxes import Box, Floats, as_boxes, sizes
from models.common.errors import GazelineError
from models.common.files import replace_text
from models.common.text import text_of
from realtime.settings import Section, read_toml, validated

MOST_REGIONS, MOST_CORNERS, LONGEST_NAME = 200, 500, 100
MOST_TRACKED, MOST_KEYFRAMES = 20, 10_000
LOWEST, HIGHEST = -1, 2  # a region can lie up to one picture beyond each edge
TOO_MANY_TRACKED = f"At most {MOST_TRACKED} regions can be tracked"
SMALLEST_TRACKED = 0.004  # of the width and of the height


def _name(text: str) -> str:
    if not (text == text.strip() and 0 < len(text) <= LONGEST_NAME and text.isprintable()):
        raise ValueError(f"a name is 1 to {LONGEST_NAME} characters, with no space at either end")
    return text


def _fraction(value: float) -> float:
    if not LOWEST <= value <= HIGHEST:
        raise ValueError(
            f"{value:g} is not from {LOWEST} to {HIGHEST}: divide pixels by the width or the height"
        )
    return value


def _ordered(box: list[float]) -> list[float]:
    if not (box[0] < box[2] and box[1] < box[3]):
        raise ValueError("a box is [x1, y1, x2, y2] with x1 < x2 and y1 < y2")
    return box


Name = Annotated[str, AfterValidator(_name)]
Fraction = Annotated[float, AfterValidator(_fraction)]
Corner = Annotated[list[Fraction], Field(min_length=2, max_length=2)]
Corners = Annotated[list[Fraction], Field(min_length=4, max_length=4), AfterValidator(_ordered)]


class Keyframe(Section):
    at_s: float = Field(ge=0)
    box: Corners


class Region(Section):
    box: Corners | None = None
    polygon: list[Corner] | None = Field(None, min_length=3, max_length=MOST_CORNERS)
    source: str | None = None  # with several cameras, the one that it is for
    track: bool = False  # whether it follows what is in the box
    at_s: float | None = Field(None, ge=0)  # in a file, when the box is right; by default 0
    keyframes: list[Keyframe] = Field([], max_length=MOST_KEYFRAMES)

    @model_validator(mode="after")
    def _has_an_inside(self) -> Self:
        if (self.box is None) == (self.polygon is None):
            raise ValueError("give either box = [x1, y1, x2, y2] or polygon = [[x, y], ...]")
        if self.moves and not self.box:
            raise ValueError("track and keyframes need a box, not a polygon")
        for first, second in pairwise(self.anchors):
            if first.at_s == second.at_s:
                raise ValueError(f"two boxes are for {first.at_s:g} s: give each its own at_s")
        if self.track:
            seen = sizes(as_boxes([anchor.box for anchor in self.anchors]).clip(0, 1))
            if seen.min() < SMALLEST_TRACKED:
                raise ValueError("a box to track must hold a part of the picture")
        return self

    @property
    def moves(self) -> bool:
        return self.track or bool(self.keyframes)

    @property
    def anchors(self) -> list[Keyframe]:
        """Its box and its keyframes, in order of time."""
        own = [Keyframe(at_s=self.at_s or 0, box=self.box)] if self.box else []
        return sorted(own + self.keyframes, key=lambda anchor: anchor.at_s)

    def with_box(self, at_s: float, box: list[float]) -> "Region":
        """With a keyframe more, or with a new box for a time that it has already."""
        if at_s == (self.at_s or 0):
            return self.model_copy(update={"box": box})
        others = [keyframe for keyframe in self.keyframes if keyframe.at_s != at_s]
        return self.model_copy(update={"keyframes": [*others, Keyframe(at_s=at_s, box=box)]})

    def boxes_at(self, times_s: ArrayLike) -> Floats:
        """Straight between its anchors, and still before the first and after the last."""
        known_s, boxes = zip(*((anchor.at_s, anchor.box) for anchor in self.anchors), strict=True)
        edges = [np.interp(np.asarray(times_s), known_s, edge) for edge in np.transpose(boxes)]
        return as_boxes(np.column_stack(edges))

    @property
    def corners(self) -> list[list[float]]:
        if self.box:
            x1, y1, x2, y2 = self.box
            return [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]
        return self.polygon or []


Regions = Mapping[str, Region]
Changes = Mapping[str, Region | None]  # None removes a region


class _RegionsFile(Section):
    regions: dict[Name, Region] = Field({}, max_length=MOST_REGIONS)

    @model_validator(mode="after")
    def _tracks_few_enough(self) -> Self:
        if sum(region.track for region in self.regions.values()) > MOST_TRACKED:
            raise ValueError(TOO_MANY_TRACKED)
        return self


def read_regions(path: str | Path | None) -> Regions:
    return validated(_RegionsFile, read_toml(Path(path)), f"{path}: ").regions if path else {}


def as_fields(regions: Regions) -> dict[str, Any]:
    return {name: region.model_dump(exclude_defaults=True) for name, region in regions.items()}


def seen_by(source: str, regions: Regions) -> Regions:
    return {name: region for name, region in regions.items() if region.source in (None, source)}


def changed(regions: Regions, changes: Changes) -> Regions:
    result = {name: region for name, region in {**regions, **changes}.items() if region}
    if len(result) > MOST_REGIONS:
        raise GazelineError(f"There can be at most {MOST_REGIONS} regions.")
    if sum(region.track for region in result.values()) > MOST_TRACKED:
        raise GazelineError(f"{TOO_MANY_TRACKED}.")
    return result


def moving_boxes(
    regions: Regions, media_time_s: float | None, objects: Mapping[str, Box]
) -> dict[str, Box | None]:
    """Where each moving region is in one frame, or None while its object is not visible.

    `objects` are the tracked ones that are visible. A camera has no `media_time_s`.
    """
    boxes: dict[str, Box | None] = {}
    for name, region in regions.items():
        if region.track:
            boxes[name] = objects.get(name)
        elif region.moves:
            time_s = region.at_s or 0 if media_time_s is None else media_time_s
            boxes[name] = tuple(region.boxes_at([time_s])[0].tolist())
    return boxes


def placed(regions: Regions, boxes: Mapping[str, Box | None]) -> Regions:
    """As fixed regions, for drawing one frame. `boxes` are that frame's `moving_boxes`."""
    return {
        name: Region.model_construct(box=list(box)) if (box := boxes.get(name)) else region
        for name, region in regions.items()
        if boxes.get(name) or not region.moves
    }


def save_changes(path: Path, changes: Changes) -> None:
    """Edit the file in place, so that its other regions and its comments stay."""
    import tomlkit

    if path.exists():
        read_regions(path)
    document = tomlkit.parse(text_of(path) if path.exists() else "")
    table = document.setdefault("regions", tomlkit.table(is_super_table=True))
    for name, region in changes.items():
        if region:
            table[name] = region.model_dump(exclude_defaults=True)
        else:
            table.pop(name, None)
    replace_text(path, tomlkit.dumps(document))


class SharedRegions:
    """Regions that one thread changes while another reads them."""

    def __init__(self, regions: Regions) -> None:
        self.current = regions  # replaced whole, so reading needs no lock
        self._lock = threading.Lock()

    def change(self, changes: Changes) -> None:
        with self._lock:
            self.current = changed(self.current, changes)
