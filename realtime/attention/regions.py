"""Regions, or areas of interest: named parts of the picture, and the TOML file that holds them."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from models.common.errors import GazelineError
from models.common.files import replace_text
from models.common.text import text_of
from realtime.settings import Section, read_toml, validated

MOST_REGIONS, MOST_CORNERS, LONGEST_NAME = 200, 500, 100


def _name(text: str) -> str:
    if not (text == text.strip() and 0 < len(text) <= LONGEST_NAME and text.isprintable()):
        raise ValueError(f"a name is 1 to {LONGEST_NAME} characters, with no space at either end")
    return text


def _fraction(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{value:g} is not from 0 to 1: divide pixels by the width or the height")
    return value


Name = Annotated[str, AfterValidator(_name)]
Fraction = Annotated[float, AfterValidator(_fraction)]
Corner = Annotated[list[Fraction], Field(min_length=2, max_length=2)]


class Region(Section):
    box: list[Fraction] | None = Field(None, min_length=4, max_length=4)
    polygon: list[Corner] | None = Field(None, min_length=3, max_length=MOST_CORNERS)
    source: str | None = None  # with several cameras, the one that it is for

    @model_validator(mode="after")
    def _has_an_inside(self) -> Self:
        if (self.box is None) == (self.polygon is None):
            raise ValueError("give either box = [x1, y1, x2, y2] or polygon = [[x, y], ...]")
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("a box is [x1, y1, x2, y2] with x1 < x2 and y1 < y2")
        return self

    @property
    def corners(self) -> list[list[float]]:
        if self.box:
            x1, y1, x2, y2 = self.box
            return [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]
        return self.polygon or []


Regions = Mapping[str, Region]
Changes = Mapping[str, Region | None]  # None removes a region


class _RegionsFile(Section):
    regions: dict[Name, Region] = Field({}, max_length=MOST_REGIONS)


def read_regions(path: str | Path | None) -> Regions:
    return validated(_RegionsFile, read_toml(Path(path)), f"{path}: ").regions if path else {}


def as_fields(regions: Regions) -> dict[str, Any]:
    return {name: region.model_dump(exclude_none=True) for name, region in regions.items()}


def seen_by(source: str, regions: Regions) -> Regions:
    return {name: region for name, region in regions.items() if region.source in (None, source)}


def changed(regions: Regions, changes: Changes) -> Regions:
    result = {name: region for name, region in {**regions, **changes}.items() if region}
    if len(result) > MOST_REGIONS:
        raise GazelineError(f"There can be at most {MOST_REGIONS} regions.")
    return result


def save_changes(path: Path, changes: Changes) -> None:
    """Edit the file in place, so that its other regions and its comments stay."""
    import tomlkit

    if path.exists():
        read_regions(path)
    document = tomlkit.parse(text_of(path) if path.exists() else "")
    table = document.setdefault("regions", tomlkit.table(is_super_table=True))
    for name, region in changes.items():
        if region:
            table[name] = region.model_dump(exclude_none=True)
        else:
            table.pop(name, None)
    replace_text(path, tomlkit.dumps(document))


class SharedRegions:
    """Regions that one thread changes while another reads them."""

    def __init__(self, regions: Regions) -> None:
        self.current = regions  # replaced whole, so reading needs no lock
        self._lock = threading.Lock()

    def change(self, changes: Changes) -> None:
        with self._lock:
            self.current = changed(self.current, changes)
