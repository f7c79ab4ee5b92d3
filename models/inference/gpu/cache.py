"""Where built engines are kept, each with the record of its check against the CPU."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from models.common.files import written
from models.inference.gpu.engines import Layout


def engine_folder() -> Path:
    return platformdirs.user_cache_path("gazeline") / "engines"


@dataclass(frozen=True)
class Verdict:
    difference: float  # from the CPU's answer
    replay: bool  # whether it runs as a CUDA graph
    layout: Layout


class Slot:
    """One engine's folder. `setup` is the card and the versions; `recipe` is all else.

    The runtime's own cache goes by a graph's names and not its weights, so no two recipes may
    share a folder. Timings depend on the setup alone, and all of its engines share them.
    """

    def __init__(self, setup: object, recipe: object) -> None:
        home = engine_folder() / _key(setup)
        self.folder, self.timings = home / _key(recipe), home / "timings"
        self.lock = FileLock(home / "lock")  # builds would disturb each other's files and timings
        self._record = self.folder / "verdict.json"
        self.timings.mkdir(parents=True, exist_ok=True)

    def verdict(self) -> Verdict | None:
        """None unless the very files that are here now were checked."""
        try:
            record = json.loads(self._record.read_text("utf-8"))
            return Verdict(**record["verdict"]) if record["engines"] == self._engines() else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def record(self, verdict: Verdict) -> None:
        with written(self._record, shared=True) as file:
            file.write_text(json.dumps({"verdict": asdict(verdict), "engines": self._engines()}))

    def clear(self, timings_too: bool = False) -> None:
        for folder in (self.folder, self.timings) if timings_too else (self.folder,):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)

    def _engines(self) -> dict[str, list[int]]:
        found = {path.name: path.stat() for path in self.folder.glob("*.engine")}
        return {name: [status.st_size, status.st_mtime_ns] for name, status in found.items()}


def _key(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]
