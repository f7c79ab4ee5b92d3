"""Reading each sample's picture: its face, its corrected landmarks and its eye strip."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.eyes.alignment import eye_strip, upper_face_px
from calibration.eyes.landmarks import Entry, Found, Key, Landmarks, agree, entry_for
from calibration.eyes.nearest import FaceFinder
from calibration.eyes.samples import LabelledImage
from calibration.eyes.sheets import Tile, write_sheets
from calibration.eyes.threads import in_threads
from models.common.boxes import Floats, as_boxes
from models.common.errors import GazelineError
from models.common.images import Image, decoded, image_size
from models.common.tables import blame
from models.eyes.face import Array, Face

log = logging.getLogger(__name__)

NEAR = 0.2  # between two sets of landmarks of one face, in heights of the upper face
HEAD_SIDE = 3.2  # in those heights too
SAVE_EVERY_S = 120


class Case(NamedTuple):
    sample: LabelledImage
    strip: Image
    face: Face | None  # None where only a user's landmarks are to be had

    @property
    def is_readable(self) -> bool:
        return self.face is not None and not self.face.flaw()


class Cases(NamedTuple):
    cases: list[Case]
    counts: dict[str, int]  # of pictures, by what became of them
    landmarker_sha256: str


class _Reading(NamedTuple):
    key: Key
    found: Found
    entry: Entry
    case: Case | None
    is_corrected: bool

    @property
    def doubt(self) -> str:
        if self.entry.five is None:
            return "no_face"
        if self.case and self.is_corrected:
            return "" if self.case.face else "no_face"
        return self.found.doubt


def read_faces(samples: Sequence[LabelledImage], folder: Path) -> Cases:
    """Keeps the landmarks in `folder` as it goes, so an interrupted run loses little."""
    finder = _Finder(folder)
    landmarks, saved_s = finder.landmarks, time.monotonic()
    readings: list[_Reading] = []

    def save() -> None:
        images = {each.key: sample.image for each, sample in zip(readings, samples, strict=False)}
        landmarks.save({each.key: each.found for each in readings}, images)

    try:
        for reading in in_threads(finder.read, samples, "Reading faces"):
            readings.append(reading)
            if time.monotonic() - saved_s > SAVE_EVERY_S:
                save()
                saved_s = time.monotonic()
    finally:
        save()
    tiles = [
        Tile(sample.image, landmarks.entries[each.key].number, each.entry.five, each.doubt)
        for sample, each in zip(samples, readings, strict=True)
        if each.entry.use
    ]
    write_sheets(folder, tiles)
    cases = [reading.case for reading in readings if reading.case]
    doubts = Counter(tile.doubt for tile in tiles if tile.doubt)
    counts = {"pictures": len(samples), "used": len(cases), "excluded": len(samples) - len(tiles)}
    counts |= {"corrected": sum(reading.is_corrected for reading in readings), **doubts}
    if doubts:
        kinds = ", ".join(f"{count} {doubt}" for doubt, count in doubts.most_common())
        log.info(
            "Doubtful: %s. See the sheets in %s, and correct %s.", kinds, folder, landmarks.table
        )
    if not tiles:
        raise GazelineError(f"Every picture has a `use` of 0 in {landmarks.table}.")
    if not cases:
        raise GazelineError(f"No picture shows a whole face: see the sheets in {folder}.")
    return Cases(cases, counts, finder.landmarker_sha256)


class _Finder:
    def __init__(self, folder: Path) -> None:
        self._faces = faces = FaceFinder()
        self.landmarker_sha256 = faces.landmarker_sha256
        self.landmarks = Landmarks(folder, f"{faces.landmarker_sha256} {faces.detector_sha256}")

    def read(self, sample: LabelledImage) -> _Reading:
        with blame(sample.origin):
            size = image_size(sample.image)  # which refuses a huge one before it is decoded
            data = np.fromfile(sample.image, np.uint8)
            image = decoded(data, sample.image)
        key = Key.of(sample.image, data.data)
        found = self.landmarks.found.get(key) or self._find(image, size)
        face, entry = found.face, self.landmarks.entries.get(key) or entry_for(found.face)
        if entry.five is None or not entry.use:
            return _Reading(key, found, entry, None, False)
        is_corrected = self.landmarks.is_corrected(key, found)
        if not _is_at(face, entry.five):  # it was someone else's, or none was found
            face = self._faces.in_head(image, _head_around(entry.five, size))
            face = face if _is_at(face, entry.five) else None
        case = Case(sample, eye_strip(image, entry.five), face)
        return _Reading(key, found, entry, case, is_corrected)

    def _find(self, image: Image, size: tuple[int, int]) -> Found:
        if not (faces := self._faces.faces(image)):
            return Found(None, size, "no_face")
        return Found(faces[0], size, "two_faces" if faces[1:] else faces[0].flaw() or "")


def _is_at(face: Face | None, five: Array) -> bool:
    return face is not None and agree(face.five, five, face.size, NEAR)


def _head_around(five: Array, size: tuple[int, int]) -> Floats:
    half, eyes = HEAD_SIDE / 2 * upper_face_px(five * size) / np.array(size), five[:2].mean(0)
    return as_boxes([eyes - half, eyes + half])[0]
