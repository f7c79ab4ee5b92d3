"""The results of an unfinished input, saved as they come, so that inference can go on from them."""

import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from models.common.files import written
from realtime.analysis.matching import Overlaps
from realtime.analysis.store import CHUNK_ROWS, DAMAGE, ResultChunk
from realtime.types import FrameResult

FOLDER = ".progress"
SAVE_EVERY_S = 2.0
WARM_UP_S = 3.0  # seen again before going on, to rebuild the tracks and the smoothing


class Checkpoint:
    """`key` names all that decides the results. Progress saved under another is dropped."""

    def __init__(self, folder: Path, key: str) -> None:
        self._folder = folder / FOLDER / key
        if not self._folder.exists():
            shutil.rmtree(self._folder.parent, ignore_errors=True)
        self.frames, self.end_s, self._last_id = 0, 0.0, 0
        self._recent: dict[float, tuple[np.ndarray, np.ndarray]] = {}  # ids and heads, by time
        is_whole = True
        for path in self._files():
            try:
                if is_whole:
                    self._note(ResultChunk.from_bytes(path.read_bytes()))
            except DAMAGE:  # as after a power cut
                is_whole = False
            if not is_whole:
                path.unlink()

    @property
    def resume_s(self) -> float:
        """From when `extend` needs frames."""
        return min(self._recent, default=0.0)

    def extend(self, frames: Iterable[FrameResult]) -> None:
        """Save those of `frames` that are not saved yet, also if they end in an interruption."""
        group: list[FrameResult] = []
        rows, saved_s = 0, time.monotonic()
        try:
            for frame in self._continued(frames) if self.frames else frames:
                group.append(frame)
                rows += 1 + len(frame.people.ids)
                if rows >= CHUNK_ROWS or time.monotonic() - saved_s > SAVE_EVERY_S:
                    self._save(group)
                    saved_s = time.monotonic()
                if rows >= CHUNK_ROWS:
                    self.frames, group, rows = self.frames + len(group), [], 0
        finally:
            if group:
                self._save(group)

    def chunks(self) -> Iterator[ResultChunk]:
        return (ResultChunk.from_bytes(path.read_bytes()) for path in self._files())

    def remove(self) -> None:
        shutil.rmtree(self._folder.parent)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.npz"))

    def _save(self, group: list[FrameResult]) -> None:
        with written(self._folder / f"{self.frames:09}.npz") as partial:
            partial.write_bytes(ResultChunk.of(group).to_bytes())

    def _note(self, chunk: ResultChunk) -> None:
        people = chunk.people
        self.frames, self.end_s = self.frames + len(chunk.counts), float(chunk.end_s[-1])
        self._last_id = max(self._last_id, int(people.ids.max(initial=0)))
        self._recent |= {s: (people.ids[rows], people.heads[rows]) for s, _, rows in chunk.frames()}
        from_s = max(self._recent) - WARM_UP_S
        self._recent = {s: heads for s, heads in self._recent.items() if s >= from_s}

    def _continued(self, frames: Iterable[FrameResult]) -> Iterator[FrameResult]:
        """The frames after the saved ones. People who were in both keep their saved ids."""
        overlaps, last_s, fresh = Overlaps(), max(self._recent), count(self._last_id + 1)
        becomes: dict[int, int] | None = None
        for frame in frames:
            people = frame.people
            if frame.time_s <= last_s:
                if saved := self._recent.get(frame.time_s):
                    overlaps.add(people.ids, people.heads, *saved)
                continue
            if becomes is None:
                becomes = overlaps.pairs()
            becomes |= {n: next(fresh) for n in people.ids.tolist() if n not in becomes}
            table = np.zeros(max(becomes, default=0) + 1, np.int64)
            table[list(becomes)] = list(becomes.values())
            yield replace(frame, people=people.renumbered(table))
