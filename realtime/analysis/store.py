"""What the models said about every frame, kept so that scoring never needs them again.

A ZIP file of `info.json` and, for each `ResultChunk` in order, a NumPy `.npz` of its arrays.
Version 1 has no directions and no choice of target.
"""

import json
import math
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.common.errors import GazelineError
from models.common.files import written
from realtime.analysis.outputs import key_of
from realtime.transport.wire import from_levels, to_levels
from realtime.types import FrameResult, People

VERSION = 2
NAME, INFO = "sightings.zip", "info.json"
CHUNK_ROWS = 1000  # frames and people together; this bounds memory
PARTS = ("model", "detector", "direction_model", "chooser")  # version 1 has the first two
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError)
Ids = NDArray[np.int64]


class ResultChunk(NamedTuple):
    """The results of a run of frames as columns, so that they are scored together."""

    start_s: NDArray[np.float64]  # per frame
    end_s: NDArray[np.float64]
    counts: NDArray[np.int64]  # how many rows of `people` each frame has
    people: People

    @classmethod
    def of(cls, frames: Sequence[FrameResult]) -> "ResultChunk":
        starts = [frame.time_s for frame in frames]
        ends = [frame.time_s if frame.end_s is None else frame.end_s for frame in frames]
        counts = [len(frame.people.ids) for frame in frames]
        people = People.joined([frame.people for frame in frames])
        return cls(np.array(starts, float), np.array(ends, float), np.array(counts), people)

    @classmethod
    def from_bytes(cls, data: bytes) -> "ResultChunk":
        arrays = dict(np.load(BytesIO(data)))
        arrays["heatmaps"] = from_levels(arrays["heatmaps"])
        make = People if "at_camera" in arrays else People.without_choice
        people = make(*(arrays[field] for field in People._fields if field in arrays))
        return cls(arrays["start_s"], arrays["end_s"], arrays["counts"], people)

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = self._asdict() | self.people._asdict()
        del arrays["people"]
        arrays["heatmaps"] = to_levels(self.people.heatmaps)
        np.savez_compressed(file := BytesIO(), **arrays)
        return file.getvalue()

    @property
    def frame_of_row(self) -> Ids:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def middle_s(self) -> NDArray[np.float64]:
        """Per row, the middle of its frame. A frame belongs to the stretch that holds this."""
        return np.repeat((self.start_s + self.end_s) / 2, self.counts)

    def frames(self) -> Iterator[tuple[float, float, slice]]:
        """Each frame's start, end and rows."""
        ends = self.counts.cumsum()
        rows = map(slice, (ends - self.counts).tolist(), ends.tolist())
        return zip(self.start_s.tolist(), self.end_s.tolist(), rows, strict=True)

    def with_ids(self, ids: Ids) -> "ResultChunk":
        """With another id for each row, also where others look at that row. 0 is nobody."""
        people = self.people
        if np.array_equal(ids, people.ids):
            return self
        # Rows are numbered from 1, and those numbers then become the new ids.
        offsets = self.frame_of_row * (max(people.ids.max(), people.watched.max()) + 1)
        keys, wanted = offsets + people.ids, offsets[:, None] + people.watched
        order = keys.argsort()
        rows = order[keys.searchsorted(wanted, sorter=order).clip(max=len(keys) - 1)]
        numbered = people._replace(
            ids=np.arange(len(keys)) + 1, watched=np.where(keys[rows] == wanted, rows + 1, 0)
        )
        return self._replace(people=numbered.renumbered(np.r_[0, ids]))

    def with_rows(self, rows: Ids) -> "ResultChunk":
        """Every frame, with only these rows, which must be in the order of their frames."""
        counts = np.bincount(self.frame_of_row[rows], minlength=len(self.counts))
        return self._replace(counts=counts, people=People._make(c[rows] for c in self.people))


def write_store(path: Path, frames: Iterable[FrameResult], info: dict[str, Any]) -> None:
    write_chunks(path, map(ResultChunk.of, _grouped(frames)), info)


def write_chunks(path: Path, chunks: Iterable[ResultChunk], info: dict[str, Any]) -> None:
    """`info` is read after the last of `chunks`, so their generator can still add to it."""
    people: dict[int, dict[str, Any]] = {}
    count, duration_s = 0, 0.0
    with written(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for chunk in chunks:
            archive.writestr(f"{count:09}.npz", chunk.to_bytes())
            count, duration_s = count + len(chunk.counts), float(chunk.end_s[-1])
            ids, heads = chunk.people.ids.tolist(), chunk.people.heads.tolist()
            for start_s, end_s, rows in chunk.frames():
                for number, head in zip(ids[rows], heads[rows], strict=True):
                    first = {"id": number, "first_s": start_s, "first_head": head}
                    people.setdefault(number, first)["last_s"] = end_s
        totals = {"frames": count, "duration_s": duration_s, "people": list(people.values())}
        archive.writestr(INFO, json.dumps({"version": VERSION} | info | totals))


def read_info(path: Path) -> dict[str, Any] | None:
    """None if there is no store, or it is too damaged to say."""
    try:
        with zipfile.ZipFile(path) as archive:
            info: dict[str, Any] = json.loads(archive.read(INFO))
    except (FileNotFoundError, *DAMAGE):
        return None
    if info["version"] > VERSION:
        raise GazelineError(f"{path} is from a newer Gazeline: upgrade to use it.")
    return info


def read_chunks(path: Path, start_s: float = 0, end_s: float = math.inf) -> Iterator[ResultChunk]:
    """The chunks with the frames from `start_s` to `end_s`. The first is found by bisection."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = sorted(set(archive.namelist()) - {INFO})

            def first_s(name: str) -> float:
                return float(np.load(BytesIO(archive.read(name)))["start_s"][0])

            first = bisect_right(names, start_s, lo=1, key=first_s) - 1 if start_s > 0 else 0
            for name in names[first:]:
                chunk = ResultChunk.from_bytes(archive.read(name))
                yield chunk
                if chunk.end_s[-1] > end_s:
                    break
    except DAMAGE as error:
        raise GazelineError(f"{path} is damaged: --recompute makes it again.") from error


def models_of(info: Mapping[str, Any]) -> dict[str, Any]:
    """The name and the hash of each network."""
    return {part: info[part] for part in PARTS if part in info}


def key_for(info: Mapping[str, Any], fingerprint: str) -> str:
    """Names the input, the weights and the settings together."""
    hashes = [part["sha256"] for part in models_of(info).values()]
    return key_of(fingerprint, hashes, info["settings"])


def numbering_of(info: Mapping[str, Any]) -> str:
    """Equal for stores in which an id is the same person."""
    return str(info.get("numbering", info.get("ids", info["key"])))


def is_of(info: Mapping[str, Any], fingerprint: str) -> bool:
    return bool(info["key"] == key_for(info, fingerprint))


def is_readable(path: Path) -> bool:
    """Whether every part of a store is whole."""
    try:
        with zipfile.ZipFile(path) as archive:
            return INFO in archive.namelist() and archive.testzip() is None
    except (FileNotFoundError, *DAMAGE):
        return False


def _grouped(frames: Iterable[FrameResult]) -> Iterator[list[FrameResult]]:
    group, rows = [], 0
    for frame in frames:
        group.append(frame)
        rows += 1 + len(frame.people.ids)
        if rows >= CHUNK_ROWS:
            yield group
            group, rows = [], 0
    if group:
        yield group
