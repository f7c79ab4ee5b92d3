"""Gazeline's own label files: JSON lists, in fractions, with photo paths relative to the file."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from models.common.boxes import Floats, as_boxes, centres
from models.common.files import replace_text
from models.common.images import PHOTO_SUFFIXES
from models.common.tables import blame
from models.cues import Kind
from models.data.cases import GazeCase, HeadPhoto, checked_heads, existing_photo
from models.data.rows import json_rows

# Some slack, as labellers' boxes overhang the edge; pixels given by mistake are far beyond it.
_Fraction = Annotated[float, Field(ge=-0.5, le=1.5)]
_Component = Annotated[float, Field(ge=-1, le=1)]
_Point = tuple[_Fraction, _Fraction]
_Box = tuple[_Fraction, _Fraction, _Fraction, _Fraction]


class _Entry(BaseModel):
    image: str
    frame: NonNegativeInt | None = None
    window: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None


class _GazeEntry(_Entry):
    head: _Box
    gaze: list[_Point]
    eye: _Point | None = None
    in_frame: bool = True
    at_camera: bool = False
    target_head: _Box | None = None
    direction: tuple[_Component, _Component, _Component] | None = None
    guess: bool = False


class _HeadsEntry(_Entry):
    heads: list[_Box]


class _LookEntry(BaseModel):
    """A label that names its kind of target. Its file is in the folder `inputs`."""

    file: str
    frame: NonNegativeInt = 0
    head: _Box
    kind: Kind
    point: _Point | None = None
    target_head: _Box | None = None

    def as_gaze_entry(self) -> _GazeEntry:
        if (self.kind == "person") != (self.target_head is not None):
            raise ValueError("target_head is for the kind person, which needs it")
        in_frame = self.kind in ("person", "other")
        if in_frame and not self.point:
            raise ValueError(f"the kind {self.kind} needs a point")
        return _GazeEntry(
            image=f"inputs/{self.file}",
            frame=None if Path(self.file).suffix.lower() in PHOTO_SUFFIXES else self.frame,
            head=self.head,
            gaze=[self.point] if self.point else [],
            in_frame=in_frame,
            at_camera=self.kind == "camera",
            target_head=self.target_head,
        )


def read_cases(path: Path) -> Iterator[GazeCase]:
    for origin, row in json_rows(path):
        with blame(origin):
            if isinstance(row, dict) and "file" in row and "image" not in row:
                entry = _LookEntry.model_validate(row).as_gaze_entry()
            else:
                entry = _GazeEntry.model_validate(row)
            if entry.in_frame and not entry.gaze:
                raise ValueError('gaze is empty; give a point, or "in_frame": false')
            head = checked_heads(as_boxes(entry.head))[0]
            eye = np.array(entry.eye or centres(head), np.float32)
            gaze = np.array(entry.gaze, np.float32).reshape(-1, 2)
            image = existing_photo(path.parent / entry.image)
        yield GazeCase(
            *(image, head, eye, gaze, entry.in_frame, origin),
            at_camera=entry.at_camera,
            window=entry.window,
            frame=entry.frame,
            target_head=_array(entry.target_head),
            direction=_array(entry.direction),
            is_guess=entry.guess,
        )


def read_head_photos(path: Path) -> Iterator[HeadPhoto]:
    for origin, row in json_rows(path):
        with blame(origin):
            entry = _HeadsEntry.model_validate(row)
            image = existing_photo(path.parent / entry.image)
            heads = checked_heads(as_boxes(entry.heads))
        yield HeadPhoto(image, heads, origin, entry.window, entry.frame)


def write_labels(path: Path, labels: Iterable[GazeCase | HeadPhoto]) -> None:
    lines = []
    for label in labels:
        image = Path(os.path.relpath(label.image.resolve(), path.parent.resolve()))
        entry = {"image": image.as_posix(), "frame": label.frame, "window": label.window}
        if isinstance(label, HeadPhoto):
            entry["heads"] = _rounded(label.heads)
        else:
            arrays = ("head", "eye", "gaze", "target_head", "direction")
            entry |= {name: _rounded(getattr(label, name)) for name in arrays}
            entry |= {"in_frame": label.in_frame, "at_camera": label.at_camera}
            entry["guess"] = label.is_guess or None
        lines.append(json.dumps({key: value for key, value in entry.items() if value is not None}))
    replace_text(path, "[\n" + ",\n".join(lines) + "\n]\n")


def _array(values: tuple[float, ...] | None) -> Floats | None:
    return None if values is None else np.array(values, np.float32)


def _rounded(values: Floats | None) -> Any:
    return None if values is None else values.astype(float).round(4).tolist()
