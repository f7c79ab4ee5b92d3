"""Finding the inputs, and giving each a folder that it keeps from run to run."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from models.common.errors import GazelineError
from models.common.images import PHOTO_SUFFIXES
from realtime.analysis.outputs import RESULT, read_record

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".vob", ".mod", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".gif"),
}
SAMPLES, SAMPLE_BYTES = 16, 1 << 16
LONGEST_NAME = 60


class Input(NamedTuple):
    path: Path
    name: str  # of its folder, and in the `input` column
    fingerprint: str

    @property
    def is_photo(self) -> bool:
        return self.path.suffix.lower() in PHOTO_SUFFIXES


def earlier_results(out: Path) -> dict[str, dict[str, Any]]:
    records = {path.parent.name: read_record(path) for path in sorted(out.glob(f"*/{RESULT}"))}
    return {name: record for name, record in records.items() if record}


def find_inputs(given: Sequence[Path], out: Path) -> list[Input]:
    """An input that was analysed before gets the same folder, also if it has been moved."""
    found = dict(chain.from_iterable(map(_files, given)))
    if not found:
        raise GazelineError(f"There is no video or photo in {', '.join(map(str, given))}.")
    records = earlier_results(out)
    by_path = {Path(record["path"]): name for name, record in records.items()}
    moved = {
        (records[name]["fingerprint"], path.name): name
        for path, name in by_path.items()
        if path not in found and not path.exists()
    }
    taken = {path.name.casefold() for path in out.glob("*")}
    wishes = Counter(name.casefold() for item in found.items() for name in set(_names(*item)))
    inputs = []
    for path, relative in found.items():
        mark = _fingerprint(path)
        name = by_path.get(path) or moved.pop((mark, path.name), None)
        if not name:
            names = _names(path, relative)
            unshared = (name for name in names if wishes[name.casefold()] == 1)
            numbered = (f"{names[0]}-{number}" for number in count(1))
            name = next(n for n in chain(unshared, numbered) if n.casefold() not in taken)
            taken.add(name.casefold())
        inputs.append(Input(path, name, mark))
    return inputs


def _files(given: Path) -> Iterator[tuple[Path, Path]]:
    """Each file, and its path from what was given."""
    if not given.exists():
        raise GazelineError(f"{given} does not exist.")
    if not given.is_dir():
        yield given.parent.resolve() / given.name, Path(given.name)
        return
    passed_over: Counter[str] = Counter()
    for path in sorted(given.rglob("*")):
        relative = path.relative_to(given)
        hidden = any(part.startswith(".") for part in relative.parts)
        if hidden or path.is_dir() or read_record(path.with_name(RESULT)):
            continue
        if path.suffix.lower() in VIDEO_SUFFIXES | PHOTO_SUFFIXES:
            yield path.parent.resolve() / path.name, relative
        else:
            passed_over[path.suffix.lower() or "without a suffix"] += 1
    if passed_over:
        kinds = ", ".join(f"{number} {suffix}" for suffix, number in passed_over.most_common())
        log.info("Not taken for videos or photos in %s: %s", given, kinds)


def _names(path: Path, relative: Path) -> list[str]:
    """Folder names for an input, the plainest first. Each is safe in a path and a spreadsheet."""
    parts = relative.with_suffix("").parts
    choices = [parts, (path.parents[len(parts) - 1].name, *parts), (*parts, path.suffix[1:])]
    texts = ("-".join(choice).encode(errors="replace").decode() for choice in choices)
    names = (re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text)[-LONGEST_NAME:] for text in texts)
    return [re.sub(r"^[.=+\-@ ]|[. ]$|\.(?=(csv|json)$)", "_", name) or "_" for name in names]


def _fingerprint(path: Path) -> str:
    """Of the size and of samples throughout, as reading all of a study would take minutes."""
    try:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for start in range(0, size, max(size // SAMPLES, SAMPLE_BYTES)):
                file.seek(start)
                digest.update(file.read(SAMPLE_BYTES))
    except OSError:
        return ""  # its job reports the cause
    return digest.hexdigest()[:16]
