"""Finding whole records in bytes that come in any pieces, with some missing."""

from collections.abc import Mapping
from typing import NamedTuple

from calibration.fastrak.records import HEADER, HEADER_BYTES, Layout, Record


class Parsed(NamedTuple):
    record: Record
    after_damage: bool  # bytes were skipped since the record before


class Parser:
    """Never frames by line: binary values contain CR LF, and a damaged line can end whole."""

    def __init__(self, layouts: Mapping[int, Layout]) -> None:
        self._layouts = layouts
        self._rest, self._damaged = b"", False
        self.skipped_bytes = 0

    def feed(self, data: bytes, last: bool = False) -> list[Parsed]:
        data, found = self._rest + data, []
        used = at = 0
        while header := HEADER.search(data, at):
            at = header.start()
            layout = self._layouts.get(int(header[1]))
            match = layout.pattern.match(data, at) if layout else None
            if layout and match and (record := layout.read(match)):
                self._skip(at - used)
                found.append(Parsed(record, self._damaged))
                self._damaged = False
                used = at = match.end()
            elif layout and not last and len(data) - at < layout.size:
                break
            else:
                at += 1
        else:
            at = len(data) if last else max(at, len(data) - HEADER_BYTES + 1)
        self._skip(at - used)
        self._rest = data[at:]
        return found

    def _skip(self, count: int) -> None:
        self.skipped_bytes += count
        self._damaged |= count > 0
