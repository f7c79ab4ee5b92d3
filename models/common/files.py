"""Writing files so that an interruption never costs the last good one."""

import glob
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

ABANDONED_S = 600


@contextmanager
def written(path: Path, partial: Path | None = None) -> Iterator[Path]:
    """Yield a path to write to. It becomes `path` when the block ends, or goes if that fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial or path.with_name(f".partial-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def written_shared(path: Path) -> AbstractContextManager[Path]:
    """`written`, for a cache in which several processes may write the same file at once."""
    for left in path.parent.glob(f"{glob.escape(path.stem)}.*.partial"):  # by a killed process
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED_S:
                left.unlink()
    return written(path, path.with_suffix(f".{os.getpid()}.partial"))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def unused_name(path: Path) -> Path:
    """`path`, or if that exists the first of name-2, name-3 and so on that does not."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in chain([path], numbered) if not name.exists())
