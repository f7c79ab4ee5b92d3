"""Labelled photos, whatever format they came in. Coordinates are fractions of width and height."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.boxes import Floats, areas
from models.errors import GazelineError
from models.images import Image, read_image


@dataclass(frozen=True, eq=False)
class HeadPhoto:
    """A photo with every head in it."""

    image: Path
    heads: Floats  # [n, 4]
    origin: str = ""  # file and line of the label, for messages


@dataclass(frozen=True, eq=False)
class GazeCase:
    """One person in one photo."""

    image: Path
    head: Floats  # [4]
    eye: Floats  # [2]
    # [labellers, 2]. Out of frame: where the line of sight leaves the picture, or empty.
    gaze: Floats
    in_frame: bool = True
    origin: str = ""
    at_camera: bool = False
    from_video: bool = False  # video data sets have their own rule for AUC
    window: tuple[int, int, int, int] | None = None  # the pixels that coordinates refer to


def existing_photo(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"the photo {path} is missing")
    return path


def checked_heads(boxes: Floats) -> Floats:
    """Put corners in order, as some data sets swap them, and cut boxes off at the edge."""
    ordered = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4).clip(0, 1)
    if (areas(ordered) <= 0).any():
        raise ValueError("a head box has no area inside the photo")
    return ordered


def photo_of(label: HeadPhoto | GazeCase) -> Image:
    try:
        image = read_image(label.image)
    except GazelineError as error:
        raise GazelineError(f"{label.origin}: {error}") from error
    if isinstance(label, GazeCase) and label.window:
        x1, y1, x2, y2 = label.window
        return np.ascontiguousarray(image[y1:y2, x1:x2])
    return image


def by_picture(cases: Iterable[GazeCase]) -> list[list[GazeCase]]:
    """The cases that share a picture, which a model then sees once."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.image, case.window].append(case)
    return list(groups.values())


def photo_id(path: Path) -> str:
    """The file's stem; for COCO its twelve digits, which every copy shares."""
    return re.sub(r"^coco_[a-z]+\d{4}_", "", path.stem.lower())
