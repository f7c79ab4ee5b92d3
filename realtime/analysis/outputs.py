"""A folder of results, with a record of what wrote them. It never destroys a user's work."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from models.common.errors import GazelineError
from models.common.files import sha256_of, unused_name, written

log = logging.getLogger(__name__)

VERSION = 1
FORMAT = "gazeline-analysis"
RESULT, STUDY = "result.json", "study.json"


class Outputs:
    """`record` is the content of the JSON file, and `save` writes it."""

    def __init__(self, folder: Path, record_name: str = RESULT) -> None:
        self.folder, self._path = folder, folder / record_name
        self.record: dict[str, Any] = read_record(self._path) or {"files": {}}
        if self.record.get("version", 0) > VERSION:
            raise GazelineError(f"{folder} is from a newer Gazeline: upgrade to use it.")

    def save(self, **fields: Any) -> None:
        if self._path.exists() and not read_record(self._path):
            set_aside(self._path, "foreign", "is not Gazeline's")
        self.record = {"format": FORMAT, "version": VERSION} | self.record | fields
        with written(self._path) as partial:
            partial.write_text(json.dumps(self.record, indent=1) + "\n")

    def is_intact(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and sha256_of(path) == self.record["files"].get(name)

    def clear(self, names: Iterable[str]) -> None:
        for name in names:
            if self.is_intact(name):
                (self.folder / name).unlink()
            elif (self.folder / name).exists():
                set_aside(self.folder / name, "edited", "was changed by someone else")
            self.record["files"].pop(name, None)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        with written(self.folder / name) as partial:
            yield partial
            self.clear([name])
            self.record["files"][name] = sha256_of(partial)
            self.save()


def read_record(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("format") == FORMAT else None


def set_aside(path: Path, tag: str, why: str) -> str:
    kept = path.rename(unused_name(path.with_stem(f"{path.stem}.{tag}")))
    log.warning("%s %s, and is kept as %s.", path, why, kept.name)
    return kept.name


def key_of(*parts: Any) -> str:
    """A short name for whatever decides a result."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
