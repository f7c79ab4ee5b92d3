"""Files that come from elsewhere on first use: checked, and never left half written."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from models.activity import busy
from models.common.errors import GazelineError
from models.common.files import sha256_of, written
from models.common.terminal import track

CHUNK_BYTES = 1 << 20
SILENCE_S = 30


def download_folder() -> Path:
    chosen = os.environ.get("GAZELINE_MODELS")
    if chosen:
        return Path(chosen).expanduser()
    return platformdirs.user_cache_path("gazeline") / "models"


@dataclass(frozen=True)
class Download:
    name: str
    url: str
    sha256: str | None  # None where no hash is known
    size_bytes: int  # only for showing, so an estimate will do
    licence: str

    @property
    def path(self) -> Path:
        return download_folder() / self.name

    def fetch(self) -> Path:
        if not self.path.exists():
            with busy(f"Downloading {self.name} ({self.licence})"):
                self._download()
        elif not self._is_intact(self.path):
            raise GazelineError(f"{self.path} is damaged. Delete it, and it is downloaded again.")
        return self.path

    def _is_intact(self, path: Path) -> bool:
        return self.sha256 is None or sha256_of(path) == self.sha256

    def _download(self) -> None:
        from http.client import HTTPException
        from urllib.request import urlopen

        try:
            with (
                written(self.path, shared=True) as partial,
                urlopen(self.url, timeout=SILENCE_S) as reply,
            ):
                if reply.headers.get_content_type() == "text/html":
                    raise OSError("a web page arrived in its place")
                count = -(-(reply.length or self.size_bytes) // CHUNK_BYTES)
                chunks = iter(lambda: reply.read(CHUNK_BYTES), b"")
                with partial.open("wb") as file:
                    file.writelines(track(chunks, self.name, count))
                if reply.length:  # what was announced and has not come
                    raise OSError("the transfer broke off")
                if not self._is_intact(partial):
                    raise OSError("what arrived has the wrong SHA-256")
        except (OSError, HTTPException) as error:
            raise GazelineError(
                f"Cannot download {self.url} ({error}). "
                f"Fetch it elsewhere and save it as {self.path}."
            ) from error
