"""A folder of results, with a record of what wrote them. It never destroys a user's work."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from models.common.errors import GazelineError
from models.common.files import sha256_of, unused_name, written

log = logging.getLogger(__name__)

VERSION = 2
RELEASE = version("gazeline")
FORMAT = "gazeline-analysis"
RESULT, STUDY = "result.json", "study.json"


class Outputs:
    """`record` is the content of the JSON file, and `save` writes it."""

    def __init__(self, folder: Path, record_name: str = RESULT) -> None:
        self.folder, self._path = folder, folder / record_name
        self.record: dict[str, Any] = read_record(self._path) or {"files": {}}

    def save(self, **fields: Any) -> None:
        if self._path.exists() and not read_record(self._path):
            set_aside(self._path, "damaged", "cannot be read")
        self.record = {"format": FORMAT} | self.record | {"version": VERSION} | fields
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
                set_aside(self.folder / name, "edited", "was changed outside Gazeline")
            self.record["files"].pop(name, None)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """The earlier file stays until the block has ended well."""
        path = self.folder / name
        with written(path) as partial:
            yield partial
            digest = sha256_of(partial)
            if not (path.is_file() and sha256_of(path) == digest):
                self.clear([name])
            self.record["files"][name] = digest
            self.save()


def read_record(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    if not (isinstance(record, dict) and record.get("format") == FORMAT):
        return None
    if record.get("version", 0) > VERSION:
        raise GazelineError(f"{path.parent} is from a newer Gazeline: upgrade to use it.")
    return {"files": {}} | record


def set_aside(path: Path, tag: str, why: str) -> str:
    kept = path.rename(unused_name(path.with_stem(f"{path.stem}.{tag}")))
    log.warning("%s %s, and is kept as %s.", path, why, kept.name)
    return kept.name


def key_of(*parts: Any) -> str:
    """A short name for whatever decides a result."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
