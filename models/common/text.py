"""Reading the text files that users give."""

import gzip
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from models.common.errors import GazelineError
from models.common.files import written

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what editors and spreadsheets save


def text_of(path: Path) -> str:
    """With a line feed at the end of each line, whatever the file has."""
    return str(_decoded(path)).replace("\r\n", "\n").replace("\r", "\n")


def append_lines(path: Path, lines: str) -> None:
    """In the file's own encoding. A crash leaves the earlier content."""
    before = _decoded(path)
    encoding = "utf_8_sig" if before.bom and before.encoding == "utf_8" else before.encoding
    text = str(before).removesuffix("\n") + "\n" + lines
    with written(path) as draft:
        draft.write_bytes(text.encode(encoding, errors="replace"))


def _decoded(path: Path) -> CharsetMatch:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (gzip.BadGzipFile, EOFError) as error:
        raise GazelineError(f"{path} is not a whole gzip file.") from error
    # A table of numbers and names looks like noise to it, so no reading is refused for that.
    readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=99, preemptive_behaviour=False)
    if not readings:
        raise GazelineError(f"{path} is not text that can be read; save it as UTF-8.")
    # Almost any bytes are valid cp1252, so that is the last choice.
    return min(readings, key=lambda reading: reading.encoding == "cp1252")
