"""What every command shares: logs and progress on standard error, and one-line errors."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from models.common.errors import GazelineError

if TYPE_CHECKING:
    import typer

T = TypeVar("T")
LOG_EVERY_S = 15


def start_logging() -> None:
    logging.basicConfig(format="%(message)s", stream=sys.stderr, force=True)
    for package in ("models", "realtime", "calibration"):
        logging.getLogger(package).setLevel(logging.INFO)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a progress bar while `items` is consumed, if someone is watching."""
    if not sys.stderr.isatty():
        return items
    from rich import progress
    from rich.console import Console

    return progress.track(items, description, total, console=Console(stderr=True), transient=True)


def track_long(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """`track`, for work that is left to run: a log file gets a line now and then."""
    logged_s = time.monotonic()
    for done, item in enumerate(track(items, description, total), 1):
        if not sys.stderr.isatty() and time.monotonic() - logged_s > LOG_EVERY_S:
            logging.getLogger(__name__).info("%s: %d of %d", description, done, total)
            logged_s = time.monotonic()
        yield item


def aligned_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return " ".join(str(error).splitlines())


def command_line(summary: str) -> "typer.Typer":
    import typer

    return typer.Typer(
        help=summary or None,
        no_args_is_help=bool(summary),
        add_completion=False,
        pretty_exceptions_enable=False,
    )


def run_command(command: Callable[[], object]) -> None:
    """Run a command line, turning a user's mistake into one line and exit status 1."""
    start_logging()
    try:
        command()
    except BrokenPipeError:  # as in `gazeline listen | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (GazelineError, OSError) as error:
        sys.exit(f"Error: {describe(error)}")
