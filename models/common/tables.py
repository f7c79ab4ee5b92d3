"""CSV files: the one writer, for R and spreadsheets, and the one reader of what users type."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from models.common.errors import GazelineError
from models.common.files import written
from models.common.text import text_of

FORMULA = ("=", "+", "-", "@")


def as_text(name: str) -> str:
    """Guarded as spreadsheets themselves guard text that looks like a formula."""
    return f"'{name}" if name.lstrip("'").startswith(FORMULA) else name


def from_text(cell: str) -> str:
    return cell.removeprefix("'") if cell.lstrip("'").startswith(FORMULA) else cell


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[Any]:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        yield writer


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with table_writer(path, columns) as writer:
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{round(value, 4) + 0.0:.10g}"
    return as_text(value) if isinstance(value, str) else value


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


def read_table(
    path: Path, needed: Sequence[str], aliases: Mapping[str, str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row by column name, after its file and line. Lines above the header are passed over.

    The header is the first row that has all `needed` columns. `aliases` maps other spellings of a
    column to its name.
    """
    rows = table_rows(path)
    cells, header = _header(path, rows, needed, aliases)
    for origin, row in rows:
        if any(row[len(header) :]):
            raise GazelineError(f"{origin}: the row has more cells than the header.")
        if row != cells:  # a header that is repeated, where two files were joined
            padded = [" ".join(cell.split()) for cell in row] + [""] * len(header)
            yield origin, dict(zip(header, map(from_text, padded), strict=False))


def append_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """To a table that a user may have saved: in its own layout, and with its bytes kept."""
    header = _header(path, table_rows(path), list(rows[0]), {})[1]
    before, added = path.read_bytes(), io.StringIO()
    writer = csv.writer(added, delimiter=separator_of(text_of(path)), lineterminator="\n")
    writer.writerows([_cell(row.get(name, "")) for name in header] for row in rows)
    with written(path) as draft:
        draft.write_bytes(
            before + b"\n" * (before[-1:] != b"\n") + added.getvalue().encode(errors="replace")
        )


def _header(
    path: Path,
    rows: Iterator[tuple[str, list[str]]],
    needed: Sequence[str],
    aliases: Mapping[str, str],
) -> tuple[list[str], list[str]]:
    """Takes `rows` up to the header. Returns it as it is typed, and as column names."""
    for _, cells in rows:
        plain = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
        header = [name if aliases.get(name) in plain else aliases.get(name, name) for name in plain]
        if set(needed) <= set(header):
            break
    else:
        raise GazelineError(f"{path} has no header row with the columns {', '.join(needed)}.")
    if twice := [name for name in needed if header.count(name) > 1]:
        raise GazelineError(f"{path} has two columns for {twice[0]}.")
    return cells, header


def number_in(row: Mapping[str, str], column: str) -> float:
    """As spreadsheets write them too: with a decimal comma, a true minus or a degree sign."""
    cell = row[column].replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("°").strip()
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", cell):
        raise ValueError(f"{column} is {f'{row[column]!r}, not a number' if cell else 'empty'}")
    return float(cell)


def yes_or_no(row: Mapping[str, str], column: str) -> bool:
    answer = re.sub(r"[.,]0+$", "", row[column].lower())
    if answer not in ("1", "true", "yes", "0", "false", "no"):
        raise ValueError(f"{column} is {row[column]!r}, not 1 or 0")
    return answer in ("1", "true", "yes")
