"""A study's tables as the sheets of one Excel workbook."""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook

from models.common.tables import from_text
from realtime.analysis.outputs import RELEASE

SHEET_ROWS = 1_048_575  # Excel's limit, less the header; a longer table goes on in another sheet
NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e-?\d+)?")
# These are names even where they look like numbers.
TEXT = {"input", "file", "trial", "person", "partner", "target", "model", "analysis", "weights"}


def write_workbook(path: Path, tables: Mapping[str, Path]) -> None:
    """`tables` has Gazeline's own CSV files by name. A row at a time is in memory."""
    with path.open("wb") as target, Workbook(target, {"constant_memory": True}) as book:
        book.use_zip64()
        book.set_properties({"comments": f"Gazeline {RELEASE}"})
        for name, table in tables.items():
            with table.open(encoding="utf-8", newline="") as file:
                header = next(rows := csv.reader(file))
                for number in count(1):
                    first = list(islice(rows, 1))
                    if not first and number > 1:
                        break
                    sheet = book.add_worksheet(Path(name).stem + f" {number}" * (number > 1))
                    sheet.write_row(0, 0, header, book.add_format({"bold": True}))
                    _fill(sheet, header, chain(first, islice(rows, SHEET_ROWS - 1)))


def _fill(sheet: Any, header: list[str], rows: Iterator[list[str]]) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(header) - 1, 14)
    is_text = [column in TEXT for column in header]
    for index, row in enumerate(rows, 1):
        for column, cell in enumerate(row):
            if not is_text[column] and NUMBER.fullmatch(cell):
                sheet.write_number(index, column, float(cell))
            elif cell:
                sheet.write_string(index, column, from_text(cell))
