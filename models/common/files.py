"""Writing files so that an interruption never costs the last good one."""

import glob
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from models.common.errors import GazelineError

ABANDONED_S = 600


@contextmanager
def written(path: Path, *, shared: bool = False) -> Iterator[Path]:
    """Yield a path to write to. It becomes `path` when the block ends, or goes if that fails.

    `shared` is for a cache, in which several processes may write the same file at once.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{path.name}")
    if shared:
        _remove_abandoned(path)
        partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _remove_abandoned(path: Path) -> None:
    """Delete the partial copies of a shared file that killed processes left."""
    for left in path.parent.glob(f"{glob.escape(path.stem)}.*.partial"):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED_S:
                left.unlink()


def replace_text(path: Path, text: str) -> None:
    """A crash or a full disk leaves the earlier content."""
    with written(path) as draft:
        write_through(draft, text.encode())


def write_through(path: Path, data: bytes) -> None:
    """Write a file, and wait until it is on the disk."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def check_size(path: Path, most_mb: int) -> None:
    if path.stat().st_size > most_mb * 1e6:
        raise GazelineError(f"{path} is too large: the limit is {most_mb} MB.")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def unused_name(path: Path) -> Path:
    """`path`, or if that exists the first of name-2, name-3 and so on that does not."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in chain([path], numbered) if not name.exists())


def relative_path(path: Path, folder: Path) -> str:
    """The way from `folder` to `path`, which holds if both are moved. Whole if on another drive."""
    is_near = path.absolute().drive == folder.absolute().drive
    return Path(os.path.relpath(path, folder) if is_near else path).as_posix()


def path_from(folder: Path, relative: str) -> Path:
    """The reverse of `relative_path`."""
    return Path(os.path.normpath(folder / relative))
