"""Labelled photos, whatever format they came in. Coordinates are fractions of width and height."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from models.common.boxes import Floats, areas
from models.common.errors import GazelineError
from models.common.files import sha256_of
from models.common.images import Image, decoded, image_size, read_image
from models.cues import Kind

Window = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class HeadPhoto:
    """A photo with every head in it."""

    image: Path
    heads: Floats  # [n, 4]
    origin: str = ""  # file and line of the label, for messages
    window: Window | None = None  # the pixels that coordinates refer to, if not all
    frame: int | None = None  # from 0, if `image` is a video

    @classmethod
    def of(cls, cases: Sequence["GazeCase"]) -> "HeadPhoto":
        """The heads of cases that share a picture."""
        first, heads = cases[0], np.stack([case.head for case in cases])
        return cls(first.image, heads, first.origin, first.window, first.frame)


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
    window: Window | None = None
    frame: int | None = None
    target_head: Floats | None = None  # [4], if the target is a person
    direction: Floats | None = None  # [3], as `Gaze.direction`
    is_guess: bool = False
    from_teacher: bool = False  # a head with no label, filled in with a teacher's answer

    @property
    def kind(self) -> Kind | None:
        """None for a label that gives only a direction."""
        if self.at_camera:
            return "camera"
        if self.in_frame:
            return "other" if self.target_head is None else "person"
        return "out_of_frame" if len(self.gaze) or self.direction is None else None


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
        if label.frame is None:
            image = read_image(label.image)
        else:
            image = decoded(_frame_as_jpeg(label.image, label.frame), label.image)
    except GazelineError as error:
        raise GazelineError(f"{label.origin}: {error}") from error
    if label.window:
        x1, y1, x2, y2 = label.window
        return np.ascontiguousarray(image[y1:y2, x1:x2])
    return image


def size_of(label: HeadPhoto | GazeCase) -> tuple[int, int]:
    """The width and height of `photo_of`, without decoding a photo."""
    if label.window:
        x1, y1, x2, y2 = label.window
        return x2 - x1, y2 - y1
    return image_size(label.image) if label.frame is None else photo_of(label).shape[1::-1]


def picture_key(label: HeadPhoto | GazeCase) -> str:
    """Equal for equal pixels, whatever the file is called."""
    stat = label.image.stat()
    return f"{_sha256(label.image, stat.st_size, stat.st_mtime_ns)} {label.frame} {label.window}"


@cache
def _sha256(path: Path, *_version: int) -> str:
    return sha256_of(path)


@lru_cache(maxsize=1 << 13)
def _frame_as_jpeg(video: Path, frame: int) -> np.ndarray:
    """Kept compressed, as training comes back to each frame and seeking by number is unreliable."""
    import av

    try:
        with av.open(str(video.absolute())) as file:
            found = next(islice(file.decode(video=0), frame, None), None)
    except av.FFmpegError as error:
        raise GazelineError(f"{video} is not a video that can be read.") from error
    if found is None:
        raise GazelineError(f"{video} has no frame {frame}.")
    upright = np.rot90(found.to_ndarray(format="bgr24"), round(found.rotation / 90))
    return cv2.imencode(".jpg", upright, [cv2.IMWRITE_JPEG_QUALITY, 97])[1]


def by_picture(cases: Iterable[GazeCase]) -> list[list[GazeCase]]:
    """The cases that share a picture, which a model then sees once."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.image, case.frame, case.window].append(case)
    return list(groups.values())


def photo_id(path: Path) -> str:
    """The file's stem; for COCO its twelve digits, which every copy shares."""
    return re.sub(r"^coco_[a-z]+\d{4}_", "", path.stem.lower())
