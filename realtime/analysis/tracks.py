"""Where an input's moving regions are in each frame. Tracks are stored, so rescoring is quick."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from models.common.boxes import Floats
from models.common.errors import GazelineError
from models.common.files import written
from models.common.tables import as_text, table_writer
from realtime.analysis import store
from realtime.analysis.inputs import Input
from realtime.analysis.outputs import key_of
from realtime.attention.regions import Region, Regions
from realtime.objects.file_tracks import FileTracker
from realtime.settings import Settings
from realtime.video.decoder import Video
from realtime.video.transform import Transform, Transformed

FOLDER, TABLE = "tracks", "regions.csv"
COLUMNS = ("frame", "time_s", "region", "x1", "y1", "x2", "y2", "visible")


class Tracks:
    """Of those `regions` that move, for the store in `folder`, whose `info` this is."""

    def __init__(self, folder: Path, info: Mapping[str, Any], regions: Regions) -> None:
        self._folder, self._info = folder, info
        self.regions = {name: region for name, region in regions.items() if region.moves}
        self._loaded: dict[str, tuple[np.ndarray, Floats]] = {}

    def make(self, source: Input, settings: Settings, progress: Callable[[float], None]) -> None:
        """Track each region that has no stored track for its present boxes."""
        missing = {
            n: r for n, r in self.regions.items() if self._is_tracked(r) and not self._load(n)
        }
        if not missing:
            return
        if not source.is_present:
            raise GazelineError(f"Tracking {', '.join(missing)} needs the video {source.path}.")
        times_s, heads = [], []
        for chunk in store.read_chunks(self._folder / store.NAME):
            times_s += chunk.start_s.tolist()
            heads += [chunk.people.heads[rows] for _, _, rows in chunk.frames()]
        transform, path = Transform.of(settings), str(source.path.absolute())
        pixels = transform.pixels_before(settings.most_pixels)
        tracker = FileTracker(
            lambda from_s: Transformed(Video(path, pixels, from_s), transform),
            times_s,
            heads.__getitem__,
        )
        for name, boxes in tracker.track(missing, progress).items():
            with written(self._file(name)) as partial, partial.open("wb") as file:
                np.savez_compressed(file, times_s=times_s, boxes=boxes)
        used = set(map(self._file, self.regions))
        for old in set((self._folder / FOLDER).iterdir()) - used:
            old.unlink()

    def at(self, times_s: np.ndarray) -> dict[str, Floats]:
        """Each region's box in the frames that start at those times; NaN if it is not visible."""
        boxes = {}
        for name, region in self.regions.items():
            if not self._is_tracked(region):
                boxes[name] = region.boxes_at(times_s)
            elif track := self._load(name):
                boxes[name] = track[1][track[0].searchsorted(times_s)]
            else:
                raise GazelineError(
                    f"The region {name} is not tracked yet: run `gazeline analyze`."
                )
        return boxes

    def write_table(self, path: Path) -> None:
        with table_writer(path, COLUMNS) as writer:
            writer.writerows(self._rows())

    def _rows(self) -> Iterator[tuple[object, ...]]:
        frame = 0
        for chunk in store.read_chunks(self._folder / store.NAME):
            boxes = {
                as_text(n): b.astype(float).round(4).tolist()
                for n, b in self.at(chunk.start_s).items()
            }
            for row, time_s in enumerate(chunk.start_s.round(6).tolist()):
                for name, own in boxes.items():
                    cells = ("", "", "", "", 0) if np.isnan(own[row][0]) else (*own[row], 1)
                    yield frame + row, time_s, name, *cells
            frame += len(chunk.counts)

    def _is_tracked(self, region: Region) -> bool:
        """In a photo, a box is right as it is."""
        return region.track and self._info["frames"] > 1

    def _file(self, name: str) -> Path:
        anchors = [anchor.model_dump() for anchor in self.regions[name].anchors]
        return self._folder / FOLDER / f"{key_of(self._info['key'], anchors)}.npz"

    def _load(self, name: str) -> tuple[np.ndarray, Floats] | None:
        """None if it is missing or damaged."""
        if name not in self._loaded:
            try:
                with np.load(self._file(name)) as arrays:
                    self._loaded[name] = arrays["times_s"], arrays["boxes"]
            except (FileNotFoundError, *store.DAMAGE):
                return None
        return self._loaded[name]


def remove_tracks(folder: Path) -> None:
    shutil.rmtree(folder / FOLDER, ignore_errors=True)
