"""Finding a model by name or path, and fetching the backbone that it stands on."""

import hashlib
import os
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import platformdirs

from models.errors import GazelineError
from models.terminal import track

Kind = Literal["gaze", "heads"]
Device = Literal["auto", "cpu", "cuda", "tensorrt"]
DEVICES = get_args(Device)
WEIGHTS = Path(__file__).with_name("weights")
CHUNK_BYTES = 1 << 20


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text("utf-8"))


def download_folder() -> Path:
    chosen = os.environ.get("GAZELINE_MODELS")
    return Path(chosen) if chosen else platformdirs.user_cache_path("gazeline") / "models"


@dataclass(frozen=True)
class Backbone:
    """Someone else's pretrained weights, which a model's graph refers to but does not hold."""

    name: str
    url: str
    sha256: str
    size_bytes: int
    licence: str

    @classmethod
    def all(cls) -> list["Backbone"]:
        return [cls(name, **entry) for name, entry in catalogue()["backbones"].items()]

    @classmethod
    def used_by(cls, graph: bytes) -> list["Backbone"]:
        """Those whose file a serialised ONNX model refers to."""
        return [backbone for backbone in cls.all() if backbone.path.name.encode() in graph]

    @property
    def path(self) -> Path:
        return download_folder() / f"{self.name}.safetensors"

    def fetch(self) -> Path:
        if not self.path.exists():
            self._download()
        elif not self._is_intact(self.path):
            raise GazelineError(f"{self.path} is damaged. Delete it, and it is downloaded again.")
        return self.path

    def _is_intact(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def _download(self) -> None:
        from http.client import HTTPException
        from urllib.request import urlopen

        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(f".{os.getpid()}.partial")
        try:
            with urlopen(self.url, timeout=30) as reply, partial.open("wb") as file:
                for _ in track(range(0, self.size_bytes, CHUNK_BYTES), f"Downloading {self.name}"):
                    file.write(reply.read(CHUNK_BYTES))
            if not self._is_intact(partial):
                raise OSError("what arrived has the wrong SHA-256")
            partial.replace(self.path)
        except (OSError, HTTPException) as error:
            raise GazelineError(
                f"Cannot download {self.url} ({error}). "
                f"Fetch it elsewhere and save it as {self.path}."
            ) from error
        finally:
            partial.unlink(missing_ok=True)


@dataclass(frozen=True)
class ModelFile:
    name: str  # safe to publish: a catalogue name or a file's name, never a whole path
    path: Path


def find_model(kind: Kind, name: str | Path) -> ModelFile:
    entries = catalogue()[kind]
    if isinstance(name, str) and name in entries:
        return ModelFile(name, WEIGHTS / entries[name]["file"])
    if Path(name).is_file():
        return ModelFile(Path(name).name, Path(name))
    raise GazelineError(
        f"No {kind} model is called {str(name)!r}: give {', '.join(entries)} or an ONNX file."
    )
