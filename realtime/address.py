"""The addresses of sources and of the stream. Imports no library, so that any process can ask."""

import os
import re
from typing import Literal

Kind = Literal["camera", "demo", "stream", "pushed", "file"]
DEFAULT_ADDRESS = "tcp://127.0.0.1:5556"
SCHEMES = ("rtsp", "rtsps", "http", "https")
# An address that is mistyped or has no scheme can still hold a password, or a key in its query.
MISTYPED = re.compile(rf"(?i:\b({'|'.join(SCHEMES)}):/)|:(?![\\/]).*@|\w\w:/.*@|\?.*=")


def kind_of(source: str) -> Kind:
    if source == "demo":
        return "demo"
    if source.isdecimal() or source.startswith(("/dev/video", "/dev/v4l/")):
        return "camera"
    if source.startswith(("tcp://", "ipc://")) and "@" not in source:
        return "pushed"
    if re.match(r"\s*\w{2,}://", source):
        return "stream"
    return "stream" if MISTYPED.search(source) and not os.path.exists(source) else "file"  # noqa: PTH110


def public_name(source: str) -> str:
    """The stream's `source` field. File names and addresses can hold names and passwords."""
    if kind_of(source) != "camera":
        return kind_of(source)
    index = source.removeprefix("/dev/video")
    return f"cam{int(index)}" if index.isdecimal() else "cam"


def printable(source: str) -> str:
    """For messages: of an address only the scheme and host, as any other part can be secret."""
    if kind_of(source) != "stream":
        return source
    scheme, _, rest = source.strip().partition("://")
    if not (rest and scheme.isalnum()):
        return "that address"
    if "@" in rest and "?" in rest.rpartition("@")[0]:  # in a password, or in a query?
        return f"the {scheme} address"
    return f"{scheme}://{re.split(r'[/?#]', rest.rpartition('@')[2])[0]}"
