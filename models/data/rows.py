"""Rows of label files, each with the file and line that it came from."""

import csv
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from models.common.errors import GazelineError
from models.common.text import text_of


@contextmanager
def blame(origin: str) -> Iterator[None]:
    """Report a bad value as a mistake at `origin`."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "entry"
        raise GazelineError(f"{origin}: {field}: {first['msg']}.") from error
    except (ValueError, GazelineError) as error:
        raise GazelineError(f"{origin}: {str(error).rstrip('.')}.") from error


def separator_of(text: str) -> str:
    return max("\t;,", key=text.count)


def table_rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The rows that are not empty, split at commas, semicolons or tabs."""
    text = text_of(path)
    reader = csv.reader(text.splitlines(keepends=True), delimiter=separator_of(text))
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise GazelineError(f"{path}, line {reader.line_num}: {error}.") from error


def numbers(cells: Sequence[str], count: int) -> list[float]:
    """The first `count` cells, which must be there and be finite."""
    if len(cells) < count:
        raise ValueError(f"the row is {count - len(cells)} columns short")
    values = [float(cell) for cell in cells[:count]]
    if not all(map(math.isfinite, values)):
        raise ValueError("a value is not a finite number")
    return values


def json_rows(path: Path) -> Iterator[tuple[str, Any]]:
    """The entries of a JSON list."""
    text = text_of(path)
    try:
        entries = json.loads(text)
    except json.JSONDecodeError as error:
        raise GazelineError(f"{path}, line {error.lineno}: not JSON: {error.msg}.") from error
    if not isinstance(entries, list):
        raise GazelineError(f"{path} must hold a list of entries.")
    # The parser keeps no positions, so walk the text again to find where each entry starts.
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,]*")
    position, counted, line = text.index("[") + 1, 0, 1
    for entry in entries:
        position = gap.match(text, position).end()  # type: ignore[union-attr]
        line += text.count("\n", counted, position)
        yield f"{path}, line {line}", entry
        counted, position = position, decoder.raw_decode(text, position)[1]
