"""What the models said about every frame, kept so that scoring never needs them again.

A ZIP file of `info.json` and, for each `ResultChunk` in order, a NumPy `.npz` of its arrays.
Version 1 has no directions and no choice of target.
"""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.common.errors import GazelineError
from models.common.files import written
from realtime.transport.wire import from_levels, to_levels
from realtime.types import FrameResult, People

VERSION = 2
NAME, INFO = "sightings.zip", "info.json"
CHUNK_ROWS = 1000  # frames and people together; this bounds memory


class ResultChunk(NamedTuple):
    """The results of a run of frames as columns, so that they are scored together."""

    start_s: NDArray[np.float64]  # per frame
    end_s: NDArray[np.float64]
    counts: NDArray[np.int64]  # how many rows of `people` each frame has
    people: People

    @property
    def frame_of_row(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def frames(self) -> Iterator[tuple[float, float, slice]]:
        """Each frame's start, end and rows."""
        ends = self.counts.cumsum()
        rows = map(slice, (ends - self.counts).tolist(), ends.tolist())
        return zip(self.start_s.tolist(), self.end_s.tolist(), rows, strict=True)


def write_store(path: Path, frames: Iterable[FrameResult], info: dict[str, Any]) -> None:
    """`info` is read after the last of `frames`, so their generator can still add to it."""
    people: dict[int, dict[str, Any]] = {}
    count, end_s = 0, 0.0
    with written(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for group in _grouped(frames):
            parts, starts = [frame.people for frame in group], [frame.time_s for frame in group]
            ends = [frame.time_s if frame.end_s is None else frame.end_s for frame in group]
            arrays: dict[str, Any] = People.joined(parts)._asdict()
            arrays |= {"heatmaps": to_levels(arrays["heatmaps"]), "start_s": starts, "end_s": ends}
            with archive.open(f"{count:09}.npz", "w") as member:
                np.savez_compressed(member, counts=[len(part.ids) for part in parts], **arrays)
            count, end_s = count + len(group), ends[-1]
            for start_s, last_s, part in zip(starts, ends, parts, strict=True):
                for number, head in zip(part.ids.tolist(), part.heads.tolist(), strict=True):
                    first = {"id": number, "first_s": start_s, "first_head": head}
                    people.setdefault(number, first)["last_s"] = last_s
        totals = {"frames": count, "duration_s": end_s, "people": list(people.values())}
        archive.writestr(INFO, json.dumps({"version": VERSION} | info | totals))


def read_info(path: Path) -> dict[str, Any] | None:
    """None if there is no store, or it is too damaged to say."""
    try:
        with zipfile.ZipFile(path) as archive:
            info: dict[str, Any] = json.loads(archive.read(INFO))
    except (FileNotFoundError, KeyError, zipfile.BadZipFile):
        return None
    if info["version"] > VERSION:
        raise GazelineError(f"{path} is from a newer Gazeline: upgrade to use it.")
    return info


def read_chunks(path: Path) -> Iterator[ResultChunk]:
    try:
        with zipfile.ZipFile(path) as archive:
            for name in sorted(set(archive.namelist()) - {INFO}):
                arrays = dict(np.load(BytesIO(archive.read(name))))
                arrays["heatmaps"] = from_levels(arrays["heatmaps"])
                make = People if "at_camera" in arrays else People.without_choice
                people = make(*(arrays[field] for field in People._fields if field in arrays))
                yield ResultChunk(arrays["start_s"], arrays["end_s"], arrays["counts"], people)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise GazelineError(f"{path} is damaged. Delete it, and it is made again.") from error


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
