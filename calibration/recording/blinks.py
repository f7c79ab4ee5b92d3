"""Finding the frames of a recording in which the subject blinked.

The face landmarker is too slow to read every frame. So all frames are compared by their eye
patches, and it reads a few of each fixation, the suspects, and the neighbours of closed eyes.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.eyes.threads import in_threads
from calibration.geometry.eye_patches import dissimilarities, eye_patches
from calibration.geometry.rigid import Array
from calibration.recording.folder import Recording
from calibration.recording.labels import Label
from calibration.rig import ReadyRig
from models.common.errors import GazelineError
from models.common.images import Image, read_image
from models.eyes.face import Face
from models.eyes.lids import RISE

if TYPE_CHECKING:
    from calibration.eyes.nearest import FaceFinder

log = logging.getLogger(__name__)

READ_EVERY_S, LONGEST_STRETCH = 0.5, 60  # a stretch's frames are held in memory together
SHUT = 0.6  # a blink score that no open eye has, however narrow
MARGIN_S = 0.05  # on both sides of a blink, as the lids start to move before it shows
# A patch's dissimilarity, as a multiple of its fixation's median and a constant.
SUSPECT, CERTAIN = (1.3, 0.02), (2.0, 0.06)
HALF_INTEROCULAR_MM, CORNEA_MM = 31.0, 10.0


class Blinks(NamedTuple):
    frames: set[int]
    unread: int  # valid frames in which the eyes could not be looked at


def find_blinks(
    folder: Path, recording: Recording, labels: Sequence[Label], rigs: Mapping[str, ReadyRig]
) -> Blinks:
    """Among the valid `labels`. `rigs` has each tracked run's."""
    valid, stretches = [label for label in labels if label.valid], []
    for _, group in groupby(valid, lambda x: (x.run, x.pose, x.take, x.loop, x.target)):
        fixation = list(group)
        parts = np.array_split(range(len(fixation)), 1 + len(fixation) // LONGEST_STRETCH)
        stretches += [[fixation[index] for index in part] for part in parts]
    finder = _face_finder(recording) if valid else None
    found = list(in_threads(partial(_stretch, folder, rigs, finder), stretches, "Finding blinks"))
    return Blinks({n for each in found for n in each.frames}, sum(each.unread for each in found))


def _face_finder(recording: Recording) -> "FaceFinder | None":
    from models.eyes.landmarker import VARIABLE

    if recording.simulated and VARIABLE not in os.environ:
        return None  # a rehearsal downloads nothing
    return _loaded_finder(os.environ.get(VARIABLE))


@cache
def _loaded_finder(_model: str | None) -> "FaceFinder | None":
    from calibration.eyes.nearest import FaceFinder

    try:
        return FaceFinder()
    except (GazelineError, OSError) as error:
        log.warning("%s Without the face landmarker, some blinks are missed.", error)
        return None


def _stretch(
    folder: Path, rigs: Mapping[str, ReadyRig], finder: "FaceFinder | None", labels: list[Label]
) -> Blinks:
    images: dict[Label, Image] = {}
    for label in labels:
        with suppress(GazelineError, OSError):  # it is counted as unread
            images[label] = _grey(folder / label.image)
    unread, labels, greys = len(labels) - len(images), list(images), list(images.values())
    if not labels:
        return Blinks(set(), unread)
    times_s = np.array([label.time_s for label in labels])

    @cache
    def face_in(index: int) -> Face | None:
        return finder.subject(read_image(folder / labels[index].image)) if finder else None

    count = 2 + round(np.ptp(times_s) / READ_EVERY_S)
    regular = np.unique(np.linspace(0, len(labels) - 1, count).astype(int)).tolist()
    faces = {index: face for index in regular if (face := face_in(index))}
    eyes_px = _eye_positions(labels, rigs.get(labels[0].run), faces)
    if eyes_px is None:
        return Blinks(set(), unread + len(labels))
    unlike = dissimilarities(list(map(eye_patches, greys, eyes_px)), times_s)
    closed = _above(unlike, *CERTAIN)
    if faces:
        most = min(float(np.median([face.blink for face in faces.values()])) + RISE, SHUT)
        queue = {*faces, *np.flatnonzero(_above(unlike, *SUSPECT) & ~closed).tolist()}
        queue |= _neighbours(np.flatnonzero(closed).tolist(), len(labels))
        seen: set[int] = set()
        while queue:
            seen.add(index := queue.pop())
            if (face := face_in(index)) and face.blink > most:
                closed[index] = True
                queue |= _neighbours([index], len(labels)) - seen
    gaps_s = np.abs(times_s[:, None] - times_s[closed]).min(1, initial=np.inf)
    return Blinks({labels[index].frame for index in np.flatnonzero(gaps_s <= MARGIN_S)}, unread)


def _eye_positions(
    labels: list[Label], rig: ReadyRig | None, faces: Mapping[int, Face]
) -> Array | None:
    """[frame, eye, 2] in pixels: by the tracker, and put right by the faces that were read."""
    if not (rig or faces):
        return None
    eyes_px = np.array([_projected(label, rig) if rig else np.zeros((2, 2)) for label in labels])
    if faces:
        offsets = np.reshape([face.eyes[:, :2] - eyes_px[n] for n, face in faces.items()], (-1, 4))
        spread = [np.interp(range(len(labels)), list(faces), column) for column in offsets.T]
        eyes_px += np.transpose(spread).reshape(-1, 2, 2)
    return eyes_px


def _projected(label: Label, rig: ReadyRig) -> Array:
    centre = np.array([label.eye_x_mm, label.eye_y_mm, label.eye_z_mm], float)
    normal = np.array([label.normal_x, label.normal_y, label.normal_z], float)
    level = np.cross(normal, [0, 1, 0])
    roll = np.radians(label.head_roll_deg or 0)
    leftward = np.cos(roll) * level + np.sin(roll) * np.cross(level, normal)
    sides = np.outer([-HALF_INTEROCULAR_MM, HALF_INTEROCULAR_MM], leftward / np.linalg.norm(level))
    return rig.lens.project(centre + CORNEA_MM * normal + sides)


def _grey(path: Path) -> Image:
    return np.asarray(cv2.cvtColor(read_image(path), cv2.COLOR_BGR2GRAY), np.uint8)


def _above(values: Array, times_median: float, constant: float) -> NDArray[np.bool_]:
    return np.asarray(values > times_median * np.median(values) + constant)


def _neighbours(indices: list[int], count: int) -> set[int]:
    return {n for index in indices for n in (index - 1, index + 1) if 0 <= n < count}
