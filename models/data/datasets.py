"""Opening a data set by path, whichever format it is in."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from models.common.errors import GazelineError
from models.common.text import text_of
from models.data import native, published
from models.data.cases import GazeCase, HeadPhoto, by_picture, photo_id
from models.data.rows import json_rows

Label = TypeVar("Label", GazeCase, HeadPhoto)


def read_gaze(path: Path, split: str = "test") -> list[GazeCase]:
    """Read a label file, or one split of the data set that a folder holds."""
    return _not_empty(path, _gaze_cases(path, split))


def read_heads(path: Path) -> tuple[list[HeadPhoto], bool]:
    """Read head boxes, and whether every head is labelled: a gaze data set marks only some."""
    if (path / "Annotations").is_dir() and (path / "JPEGImages").is_dir():
        return _not_empty(path, published.read_voc_heads(path)), True
    if _is_json(path):
        first = next((row for _, row in json_rows(path)), None)
        if not (isinstance(first, dict) and ("gaze" in first or "kind" in first)):
            return _not_empty(path, native.read_head_photos(path)), True
    return [HeadPhoto.of(cases) for cases in by_picture(read_gaze(path))], False


def read_excluded(path: Path | None) -> set[str]:
    """The ids of the photos that a list names, one per line, for `without`."""
    lines = text_of(path).splitlines() if path else []
    return {photo_id(Path(line.strip())) for line in lines if line.strip()}


def without(labels: Sequence[Label], excluded: set[str]) -> list[Label]:
    return [label for label in labels if photo_id(label.image) not in excluded]


def _gaze_cases(path: Path, split: str) -> Iterable[GazeCase]:
    if not path.exists():
        raise GazelineError(f"{path} does not exist.")
    if _is_json(path):
        return native.read_cases(path)
    if path.is_file():
        if "gaze_class" in text_of(path).lower():
            return published.read_childplay([path])
        return published.read_gazefollow(path)
    if (gazefollow := path / f"{split}_annotations_release.txt").exists():
        return published.read_gazefollow(gazefollow)
    folder = path / "annotations" / split if (path / "annotations").is_dir() else path
    if tables := sorted(folder.glob("*.[cC][sS][vV]")):
        return published.read_childplay(tables)
    if any(folder.glob("*/*/*.txt")):
        return published.read_video_attention_target(folder)
    raise GazelineError(
        f"{path} holds no {split} split of GazeFollow ({gazefollow.name}), "
        f"VideoAttentionTarget or ChildPlay (annotations/{split})."
    )


def _is_json(path: Path) -> bool:
    return path.name.lower().endswith((".json", ".json.gz"))


def _not_empty(path: Path, labels: Iterable[Label]) -> list[Label]:
    if not (found := list(labels)):
        raise GazelineError(f"{path} holds no labels.")
    return found
