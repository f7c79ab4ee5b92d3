"""Finding a model by name or path, and getting the files that it needs."""

import importlib.util
import logging
import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from models.activity import busy
from models.common.errors import GazelineError
from models.downloads import Download, download_folder

log = logging.getLogger(__name__)

Kind = Literal["gaze", "heads", "direction", "chooser", "objects"]
Device = Literal["auto", "cpu", "cuda", "tensorrt"]
Exporter = Callable[[Path, Path], None]  # from published weights to an ONNX file
KINDS, DEVICES = get_args(Kind), get_args(Device)
WEIGHTS = Path(__file__).with_name("weights")
EXPORT_PACKAGES = ("torch", "timm", "onnx", "onnxscript", "safetensors")


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text("utf-8"))


class Backbone(Download):
    """Someone else's pretrained weights, which a model's graph refers to but does not hold."""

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


@dataclass(frozen=True)
class ModelFile:
    name: str  # safe to publish: a catalogue name or a file's name, never a whole path
    path: Path
    source: Download | None = None  # `path` itself, or the weights that it is exported from
    exporter: Exporter | None = None

    @property
    def needs_export(self) -> bool:
        return bool(self.source and self.source.path != self.path and not self.path.exists())

    def downloads(self) -> list[Download]:
        """The files from elsewhere that it needs. An export needs its source no longer."""
        if self.source is None:
            return list(Backbone.used_by(self.path.read_bytes()))
        return [self.source] if self.needs_export or self.source.path == self.path else []

    def fetch(self) -> Path:
        """Download, check and export whatever the model needs in order to run."""
        if self.needs_export and not self.exporter:
            raise GazelineError(f"{self.name} is not exported yet: use `gazeline-models fetch`.")
        if self.needs_export and not all(map(importlib.util.find_spec, EXPORT_PACKAGES)):
            raise GazelineError(
                f'{self.name} is exported to ONNX once, which needs `pip install ".[train]"`. '
                f"Or export it on another machine and save it as {self.path}."
            )
        for download in self.downloads():
            download.fetch()
        if self.source and self.exporter and self.needs_export:
            with busy(f"Exporting {self.name} to ONNX, once; this takes a minute or two"):
                self.exporter(self.source.path, self.path)
        return self.path


def is_catalogued(name: str) -> bool:
    return any(name in catalogue()[kind] for kind in KINDS)


def find_model(kind: Kind, name: str | Path, exporter: Exporter | None = None) -> ModelFile:
    """The model that `name` stands for: an entry of the catalogue, or a path.

    `exporter` is for entries that are published as weights alone. Nothing is downloaded, except to
    settle a name such as `best`, which stands for the first of several that can run.
    """
    entries = catalogue()[kind]
    if isinstance(name, str) and name in entries:
        entry = entries[name]
        if "first_of" in entry:
            return _first_ready(name, [find_model(kind, n, exporter) for n in entry["first_of"]])
        if "download" not in entry:
            return ModelFile(name, WEIGHTS / entry["file"])
        given = {"name": entry["download"]["url"].rpartition("/")[2], "sha256": None}
        source = Download(**given | entry["download"], licence=entry["licence"])
        path = source.path.with_name(entry.get("export", source.name))
        return ModelFile(name, path, source, exporter)
    if Path(name).is_file():
        return ModelFile(Path(name).name, Path(name))
    raise GazelineError(
        f"No {kind} model is called {str(name)!r}: give {', '.join(entries)} or an ONNX file."
    )


def named_or_fetched(variable: str, kind: Kind, name: str) -> Path:
    """The copy of a model that an environment variable names, or else the catalogue's own."""
    if not (given := os.environ.get(variable)):
        try:
            return find_model(kind, name).fetch()
        except GazelineError as error:
            raise GazelineError(f"{error} Or name a copy in {variable}.") from error
    if not (path := Path(given).expanduser()).is_file():
        raise GazelineError(f"{variable} names {path}, which is not a file.")
    return path


def object_tracker_file() -> Path:
    return named_or_fetched("GAZELINE_OBJECT_TRACKER", "objects", "vittrack")


def _first_ready(name: str, models: list[ModelFile]) -> ModelFile:
    for model in models[:-1]:
        try:
            model.fetch()
            break
        except GazelineError as error:
            log.warning("Passing over %s: %s", model.name, error)
    else:
        model = models[-1]
    log.warning("The %s model that this install can run is %s.", name, model.name)
    return model
