"""Writing files so that an interruption never costs the last good one."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path


@contextmanager
def written(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It becomes `path` when the block ends, or goes if that fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def unused_name(path: Path) -> Path:
    """`path`, or if that exists the first of name-2, name-3 and so on that does not."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in chain([path], numbered) if not name.exists())
