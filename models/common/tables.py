"""Tables: the one writer of CSV, for R and spreadsheets, and the one reader of what users type."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, TextIO

from pydantic import ValidationError

from models.common.errors import GazelineError
from models.common.text import append_lines, text_of

FORMULA = ("=", "+", "-", "@")
SEPARATORS = "\t;,"
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
Rows = Iterator[tuple[str, list[str]]]  # each after its file and line


def as_text(name: str) -> str:
    """Guarded as spreadsheets themselves guard text that looks like a formula."""
    return f"'{name}" if name.lstrip("'").startswith(FORMULA) else name


def as_typed(cell: str) -> str:
    """A user's own cell, in which a negative number stays a number."""
    return cell if re.fullmatch(r"-\d+(\.\d+)?", cell) else as_text(cell)


def from_text(cell: str) -> str:
    return cell.removeprefix("'") if cell.lstrip("'").startswith(FORMULA) else cell


def csv_cell(name: str) -> str:
    """Guarded and quoted, for a line that is joined by hand."""
    csv.writer(line := io.StringIO()).writerow([as_text(name), ""])
    return line.getvalue().removesuffix(",\r\n")


@contextmanager
def table_file(path: Path, columns: Sequence[str]) -> Iterator[TextIO]:
    """Open for the lines below its header."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(columns)
        yield file


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[Any]:
    with table_file(path, columns) as file:
        yield csv.writer(file, lineterminator="\n")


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


def table_rows(path: Path) -> Rows:
    """The rows that are not empty, split at commas, semicolons or tabs, whichever is commonest."""
    text = text_of(path)
    return _split(path, text, max(SEPARATORS, key=text.count))


def read_table(
    path: Path, needed: Sequence[str], aliases: Mapping[str, str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row by column name, after its file and line. Lines above the header are passed over.

    The header is the first row that has all `needed` columns, in a text file or in any sheet of a
    workbook. `aliases` maps other spellings of a column to its name.
    """
    _, rows, cells, header = _table(path, needed, aliases)
    for origin, row in rows:
        if any(row[len(header) :]):
            raise GazelineError(f"{origin}: the row has more cells than the header.")
        if row != cells:  # a header that is repeated, where two files were joined
            padded = [" ".join(cell.split()) for cell in row] + [""] * len(header)
            yield origin, dict(zip(header, map(from_text, padded), strict=False))


def append_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """To a text table that a user may have saved, in its own layout."""
    separator, _, _, header = _table(path, list(rows[0]), {})
    added = io.StringIO()
    writer = csv.writer(added, delimiter=separator, lineterminator="\n")
    writer.writerows([_cell(row.get(name, "")) for name in header] for row in rows)
    append_lines(path, added.getvalue())


def _table(
    path: Path, needed: Sequence[str], aliases: Mapping[str, str]
) -> tuple[str, Rows, list[str], list[str]]:
    """Its separator or sheet, the rows below its header, and that header as typed and as names."""
    if is_workbook := path.suffix.lower() in WORKBOOKS:
        readings = _sheets(path)
    else:
        text = text_of(path)
        readings = {s: _split(path, text, s) for s in sorted(SEPARATORS, key=text.count)[::-1]}
    found = []
    for reading, rows in readings.items():
        for _, cells in rows:
            if set(needed) <= set(header := _column_names(cells, aliases)):
                found.append((reading, rows, cells, header))
                break
        if found and not is_workbook:
            break
    if not found:
        raise GazelineError(f"{path} has no header row with the columns {', '.join(needed)}.")
    if len(found) > 1:
        sheets = " and ".join(sheet for sheet, *_ in found)
        raise GazelineError(f"{path} has such a table in the sheets {sheets}: keep one.")
    if twice := [name for name in (*needed, *aliases.values()) if found[0][3].count(name) > 1]:
        raise GazelineError(f"{path} has two columns for {twice[0]}.")
    return found[0]


def _column_names(cells: list[str], aliases: Mapping[str, str]) -> list[str]:
    plain = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    return [name if aliases.get(name) in plain else aliases.get(name, name) for name in plain]


def _split(path: Path, text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise GazelineError(f"{path}, line {reader.line_num}: {error}.") from error


def _sheets(path: Path) -> dict[str, Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise GazelineError(f"{path} is not a workbook that can be read: {error}.") from error
    return {name: _sheet_rows(f"{path}, sheet {name}", rows) for name, rows in sheets.items()}


def _sheet_rows(origin: str, rows: Sequence[Sequence[object]]) -> Rows:
    for number, row in enumerate(rows, 1):
        if any(cells := list(map(_shown, row))):
            yield f"{origin}, row {number}", cells


def _shown(value: object) -> str:
    """A workbook's cell as it would be typed."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()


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
