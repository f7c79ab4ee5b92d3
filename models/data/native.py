"""Gazeline's own label files: JSON lists, in fractions, with photo paths relative to the file."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from models.boxes import Floats, as_boxes, centres
from models.data.cases import GazeCase, HeadPhoto, checked_heads, existing_photo
from models.data.rows import blame, json_rows

# Some slack, as labellers' boxes overhang the edge; pixels given by mistake are far beyond it.
_Fraction = Annotated[float, Field(ge=-0.5, le=1.5)]
_Point = tuple[_Fraction, _Fraction]
_Box = tuple[_Fraction, _Fraction, _Fraction, _Fraction]


class _GazeEntry(BaseModel):
    image: str
    head: _Box
    gaze: list[_Point]
    eye: _Point | None = None
    in_frame: bool = True


class _HeadsEntry(BaseModel):
    image: str
    heads: list[_Box]


def read_cases(path: Path) -> Iterator[GazeCase]:
    for origin, row in json_rows(path):
        with blame(origin):
            entry = _GazeEntry.model_validate(row)
            if entry.in_frame and not entry.gaze:
                raise ValueError('gaze is empty; give a point, or "in_frame": false')
            head = checked_heads(as_boxes(entry.head))[0]
            eye = np.array(entry.eye or centres(head), np.float32)
            gaze = np.array(entry.gaze, np.float32).reshape(-1, 2)
            image = existing_photo(path.parent / entry.image)
        yield GazeCase(image, head, eye, gaze, entry.in_frame, origin, row.get("at_camera") is True)


def read_head_photos(path: Path) -> Iterator[HeadPhoto]:
    for origin, row in json_rows(path):
        with blame(origin):
            entry = _HeadsEntry.model_validate(row)
            image = existing_photo(path.parent / entry.image)
            heads = checked_heads(as_boxes(entry.heads))
        yield HeadPhoto(image, heads, origin)


def write_labels(path: Path, labels: Iterable[GazeCase | HeadPhoto]) -> None:
    lines = []
    for label in labels:
        image = Path(os.path.relpath(label.image.resolve(), path.parent.resolve()))
        entry: dict[str, Any] = {"image": image.as_posix()}
        if isinstance(label, HeadPhoto):
            entry["heads"] = _rounded(label.heads)
        else:
            entry |= {name: _rounded(getattr(label, name)) for name in ("head", "eye", "gaze")}
            entry |= {"in_frame": label.in_frame, "at_camera": label.at_camera}
        lines.append(json.dumps(entry))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def _rounded(values: Floats) -> Any:
    return values.astype(float).round(4).tolist()
