"""Reading the text files that users give."""

import gzip
from pathlib import Path

from models.common.errors import GazelineError


def text_of(path: Path) -> str:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            return str(file.read())
    except UnicodeDecodeError as error:
        raise GazelineError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except (gzip.BadGzipFile, EOFError) as error:
        raise GazelineError(f"{path} is not a whole gzip file.") from error
