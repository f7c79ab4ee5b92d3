"""The landmarks folder: a table that users correct, and the faces that were found, as a cache."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from calibration.eyes.alignment import upper_face_px
from models.common.files import written
from models.common.tables import append_rows, blame, number_in, read_table, write_table, yes_or_no
from models.eyes.face import PARTS, Array, Face

VERSION = 1
TABLE, CACHE = "landmarks.csv", "landmarks-cache.npz"
POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
COORDINATES = tuple(f"{point}_{axis}" for point in POINTS for axis in "xy")
COLUMNS = ("number", "image", "use", "doubt", *COORDINATES, "width", "height", "crc", "version")
SAME, SAME_BY_OTHER_MODELS = 0.02, 0.06  # for `agree`
MESH, MEASURES = 6 * len(PARTS), 3  # the numbers of a face


class Key(NamedTuple):
    """By name and content: a picture that moves keeps its row, and one that changes does not."""

    name: str
    crc: str  # with a letter first, so that no spreadsheet rounds it

    @classmethod
    def of(cls, image: Path, content: bytes | memoryview) -> "Key":
        return cls(" ".join(image.name.split()), f"x{zlib.crc32(content):08x}")


class Entry(NamedTuple):
    five: Array | None
    use: bool = True
    number: int = 0


class Found(NamedTuple):
    face: Face | None
    size: tuple[int, int]
    doubt: str


class Landmarks:
    """A row that is in the table is never changed. `models` names what finds the faces."""

    def __init__(self, folder: Path, models: str) -> None:
        self.folder, self.table, self._models = folder, folder / TABLE, models
        self.entries = self._read()
        self.found: dict[Key, Found] = {}
        self._written: dict[Key, Array] = {}  # each row's points as they were written, or NaN
        self._load_cache()

    def is_corrected(self, key: Key, found: Found) -> bool:
        """Whether a user has moved that row's points.

        Other models find slightly other points, so those that were written are compared if known.
        """
        if not (entry := self.entries.get(key)) or entry.five is None:
            return False
        if key in self._written:
            return not agree(self._written[key], entry.five, found.size, SAME)
        return not agree(_points(found.face), entry.five, found.size, SAME_BY_OTHER_MODELS)

    def save(self, found: Mapping[Key, Found], images: Mapping[Key, Path]) -> None:
        """Adds to the files. The table is read again first, as it may have been edited since."""
        self.entries, rows = self._read(), []
        last = max((entry.number for entry in self.entries.values()), default=0)
        for number, key in enumerate([key for key in found if key not in self.entries], last + 1):
            face, size, doubt = found[key]
            self.entries[key] = entry = entry_for(face)._replace(number=number)
            self._written[key] = _points(face)
            points = [""] * len(COORDINATES) if entry.five is None else entry.five.ravel().tolist()
            rows.append(
                [number, images[key].as_posix(), 1, doubt, *points, *size, key.crc, VERSION]
            )
        if rows and self.table.exists():
            append_rows(self.table, [dict(zip(COLUMNS, row, strict=True)) for row in rows])
        elif rows:
            with written(self.table) as draft:
                write_table(draft, COLUMNS, rows)
        if rows or found.keys() - self.found.keys():
            self.found |= found
            self._cache()

    def _read(self) -> dict[Key, Entry]:
        entries = {}
        for origin, row in read_table(self.table, COLUMNS, {}) if self.table.exists() else ():
            with blame(origin):
                if number_in(row, "version") != VERSION:
                    raise ValueError(
                        f"it is of version {row['version']}, and this Gazeline reads 1"
                    )
                if not re.fullmatch("x[0-9a-f]{8}", crc := row["crc"].lower()):
                    raise ValueError("crc has been changed; delete the row to have it made again")
                entries[Key(PureWindowsPath(row["image"]).name, crc)] = _entry(row)
        return entries

    def _load_cache(self) -> None:
        with (
            suppress(OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile),
            np.load(self.folder / CACHE) as cache,
        ):
            keys = map(Key, cache["images"].tolist(), cache["crcs"].tolist())
            faces = map(_unpacked, cache["faces"], cache["doubts"].tolist())
            found = dict(zip(keys, faces, strict=True))
            if "written" in cache:
                keys = map(Key._make, cache["written_keys"].tolist())
                self._written = dict(zip(keys, cache["written"], strict=True))
            else:  # an earlier release's cache, of the faces that its rows were written from
                self._written = {key: _points(each.face) for key, each in found.items()}
            if cache["made_by"].tolist() == [str(VERSION), self._models]:
                self.found = found

    def _cache(self) -> None:
        with written(self.folder / CACHE) as draft:
            np.savez(
                draft,
                made_by=[str(VERSION), self._models],
                images=[key.name for key in self.found],
                crcs=[key.crc for key in self.found],
                faces=[_packed(found) for found in self.found.values()],
                doubts=[found.doubt for found in self.found.values()],
                written_keys=list(self._written),
                written=list(self._written.values()),
            )


def agree(first: Array, second: Array, size: tuple[int, int], within: float) -> bool:
    """Whether no point of two fives is further apart than `within` heights of the upper face."""
    distance_px = np.linalg.norm((first - second) * size, axis=1).max()
    return bool(distance_px <= within * upper_face_px(second * size))


def entry_for(face: Face | None) -> Entry:
    """Rounded as the table is, so that a second run gives what the first did."""
    return Entry(face.five.round(4) if face else None)


def _points(face: Face | None) -> Array:
    return face.five if face else np.full((len(POINTS), 2), np.nan)


def _entry(row: Mapping[str, str]) -> Entry:
    five = None
    if any(row[name] for name in COORDINATES):
        five = np.reshape([number_in(row, name) for name in COORDINATES], (5, 2))
        if (np.abs(five - 0.5) > 1.5).any():
            raise ValueError("landmarks are fractions: divide pixels by the width or the height")
    return Entry(five, yes_or_no(row, "use"), int(number_in(row, "number")))


def _packed(found: Found) -> Array:
    face = found.face
    numbers = [*face.parts.flat, *face[2:]] if face else [np.nan] * (MESH + MEASURES)
    return np.array([*numbers, *found.size])


def _unpacked(numbers: Array, doubt: str) -> Found:
    size = int(numbers[-2]), int(numbers[-1])
    face = Face(numbers[:MESH].reshape(-1, 2, 3), size, *numbers[MESH:-2].tolist())
    return Found(None if np.isnan(face.blink) else face, size, doubt)
