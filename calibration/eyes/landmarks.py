"""The landmarks folder: a table that users correct, and the faces that were found, as a cache."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from models.common.files import written
from models.common.tables import append_rows, blame, number_in, read_table, write_table, yes_or_no
from models.eyes.face import PARTS, Array, Face

VERSION = 1
TABLE, CACHE = "landmarks.csv", "landmarks-cache.npz"
POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
COORDINATES = tuple(f"{point}_{axis}" for point in POINTS for axis in "xy")
COLUMNS = ("number", "image", "use", "doubt", *COORDINATES, "width", "height", "crc", "version")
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
        self.entries, self.found = self._read(), self._cached()

    def save(self, found: Mapping[Key, Found], images: Mapping[Key, Path]) -> None:
        """Adds to the files. The table is read again first, as it may have been edited since."""
        self.entries, rows = self._read(), []
        last = max((entry.number for entry in self.entries.values()), default=0)
        for number, key in enumerate([key for key in found if key not in self.entries], last + 1):
            face, size, doubt = found[key]
            self.entries[key] = entry = entry_for(face)._replace(number=number)
            points = [""] * len(COORDINATES) if entry.five is None else entry.five.ravel().tolist()
            rows.append(
                [number, images[key].as_posix(), 1, doubt, *points, *size, key.crc, VERSION]
            )
        if rows and self.table.exists():
            append_rows(self.table, [dict(zip(COLUMNS, row, strict=True)) for row in rows])
        elif rows:
            with written(self.table) as draft:
                write_table(draft, COLUMNS, rows)
        if found.keys() - self.found.keys():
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

    def _cached(self) -> dict[Key, Found]:
        with (
            suppress(OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile),
            np.load(self.folder / CACHE) as cache,
        ):
            if cache["made_by"].tolist() == [str(VERSION), self._models]:
                keys = map(Key, cache["images"].tolist(), cache["crcs"].tolist())
                found = map(_unpacked, cache["faces"], cache["doubts"].tolist())
                return dict(zip(keys, found, strict=True))
        return {}

    def _cache(self) -> None:
        with written(self.folder / CACHE) as draft:
            np.savez(
                draft,
                made_by=[str(VERSION), self._models],
                images=[key.name for key in self.found],
                crcs=[key.crc for key in self.found],
                faces=[_packed(found) for found in self.found.values()],
                doubts=[found.doubt for found in self.found.values()],
            )


def entry_for(face: Face | None) -> Entry:
    """Rounded as the table is, so that a second run gives what the first did."""
    return Entry(face.five.round(4) if face else None)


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
