"""Finding the inputs, and knowing each by its content, so that it counts once."""

import filecmp
import hashlib
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import chain, count
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from models.common.errors import GazelineError
from models.common.files import sha256_of
from models.common.images import PHOTO_SUFFIXES
from realtime.address import printable
from realtime.analysis import store
from realtime.analysis.outputs import RESULT, read_record
from realtime.video.decoder import Video

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".vob", ".mod", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".gif"),
}
SAMPLES, SAMPLE_BYTES = 16, 1 << 16
LONGEST_NAME = 60
COMPARED_BYTES = 64 << 20  # files up to this size whose samples agree are compared whole
WHOLE = "sha256:"  # starts the fingerprint of a file that only its whole content tells apart


class Input(NamedTuple):
    path: Path
    name: str  # of its folder, and in the `input` column
    fingerprint: str
    copies: tuple[str, ...] = ()  # other file names under which it was found

    @property
    def is_photo(self) -> bool:
        return self.path.suffix.lower() in PHOTO_SUFFIXES

    @property
    def is_present(self) -> bool:
        """Whether the file is still at `path`, unchanged."""
        if self.fingerprint.startswith(WHOLE):
            return self.path.is_file() and WHOLE + sha256_of(self.path) == self.fingerprint
        return self.path.is_file() and fingerprint_of(self.path) == self.fingerprint

    def stated_duration_s(self) -> float | None:
        with suppress(GazelineError), closing(Video(str(self.path))) as video:
            return video.duration_s
        return None


def bare_name(text: str) -> str:
    """A video's or a photo's name as someone typed it, with no folder and no suffix."""
    file = PureWindowsPath(text)  # which takes both kinds of slash
    return file.stem if file.suffix.lower() in VIDEO_SUFFIXES | PHOTO_SUFFIXES else file.name


def find_inputs(given: Sequence[Path], out: Path, known: Mapping[str, Input]) -> list[Input]:
    """The inputs that the `given` files and folders hold, each once.

    One of the `known` keeps its folder in `out` if it is moved, copied or renamed, or if another
    file takes its place.
    """
    found = dict(chain.from_iterable(map(_files, given)))
    if not found:
        raise GazelineError(f"There is no video or photo in {', '.join(map(str, given))}.")
    by_path = {item.path: item for item in known.values()}
    inputs = {path: by_path[path] for path in found if path in by_path and by_path[path].is_present}
    by_content = {item.fingerprint: item for item in (*known.values(), *inputs.values())}
    for path in (path for path in found if path not in inputs):
        mark = fingerprint_of(path)
        same = by_content.get(mark) if mark else None
        if same and same.is_present and not _is_copy(path, same.path):
            same = by_content.get(mark := WHOLE + sha256_of(path))
        if same and same.is_present:
            log.info("%s is the same as %s, and counts once.", path, same.path)
            copies = sorted({*same.copies, path.name} - {same.path.name})
            item = same._replace(copies=tuple(copies))
        else:
            item = same._replace(path=path) if same else Input(path, "", mark)
        inputs[item.path] = by_content[mark] = item
    named = {item.name: item for item in _named(list(inputs.values()), found, out, known)}
    # Release 0.2 gave each copy of a video a folder of its own.
    paths = {item.fingerprint: item.path for item in named.values() if item.fingerprint}
    twins = (i for name, i in known.items() if name not in named and i.fingerprint in paths)
    return [*named.values(), *(item._replace(path=paths[item.fingerprint]) for item in twins)]


def _named(
    inputs: list[Input], found: Mapping[Path, Path], out: Path, known: Mapping[str, Input]
) -> list[Input]:
    claimed = {item.name for item in inputs}
    free = {name: item for name, item in known.items() if name not in claimed}
    by_path = {item.path: name for name, item in free.items()}
    # A folder whose record is lost is known by its store.
    lost = {n: store.read_info(out / n / store.NAME) for n, i in free.items() if not i.fingerprint}
    taken = {path.name.casefold() for path in out.glob("*")} | set(map(str.casefold, known))
    wishes = Counter(name.casefold() for item in found.items() for name in set(_names(*item)))
    named = []
    for item in inputs:
        stored = (n for n, info in lost.items() if info and store.is_of(info, item.fingerprint))
        if not (name := item.name or by_path.get(item.path) or next(stored, None)):
            names = _names(item.path, found[item.path])
            unshared = (name for name in names if wishes[name.casefold()] == 1)
            numbered = (f"{names[0]}-{number}" for number in count(1))
            name = next(n for n in chain(unshared, numbered) if n.casefold() not in taken)
            taken.add(name.casefold())
        named.append(item._replace(name=name))
    return named


def _is_copy(path: Path, other: Path) -> bool:
    return path.stat().st_size > COMPARED_BYTES or filecmp.cmp(path, other, shallow=False)


def _files(given: Path) -> Iterator[tuple[Path, Path]]:
    """Each file, and its path from what was given."""
    if not given.exists():
        raise GazelineError(f"{printable(str(given))} does not exist.")
    if not given.is_dir():
        yield given.parent.resolve() / given.name, Path(given.name)
        return
    passed_over: Counter[str] = Counter()
    for path in sorted(_walk(given)):
        if path.suffix.lower() in VIDEO_SUFFIXES | PHOTO_SUFFIXES:
            yield path.parent.resolve() / path.name, path.relative_to(given)
        else:
            passed_over[path.suffix.lower() or "without a suffix"] += 1
    if passed_over:
        kinds = ", ".join(f"{number} {suffix}" for suffix, number in passed_over.most_common())
        log.info("Not taken for videos or photos in %s: %s", given, kinds)


def _walk(top: Path) -> Iterator[Path]:
    """Links are followed. Hidden files and folders of results are passed over."""
    visited = set()
    for name, folders, files in os.walk(top, onerror=_refuse, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited or store.NAME in files or read_record(folder / RESULT):
            folders.clear()
            continue
        visited.add(folder.resolve())
        folders[:] = sorted(inner for inner in folders if not inner.startswith("."))
        yield from (folder / file for file in files if not file.startswith("."))


def _refuse(error: OSError) -> None:
    raise error


def _names(path: Path, relative: Path) -> list[str]:
    """Folder names for an input, the plainest first. Each is safe in a path and a spreadsheet."""
    parts = relative.with_suffix("").parts
    choices = [parts, (path.parents[len(parts) - 1].name, *parts), (*parts, path.suffix[1:])]
    texts = ("-".join(choice).encode(errors="replace").decode() for choice in choices)
    names = (re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text)[-LONGEST_NAME:] for text in texts)
    return [
        re.sub(r"^[.=+\-@ ]|[. ]$|\.(?=(csv|json|html|xlsx)$)", "_", name) or "_" for name in names
    ]


def fingerprint_of(path: Path) -> str:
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
    return digest.hexdigest()[:16] if size else ""
