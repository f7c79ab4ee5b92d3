"""Reading label files: numbers from a table's row, and JSON entries with their line."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from models.common.errors import GazelineError
from models.common.text import text_of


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
