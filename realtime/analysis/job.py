"""One input of a study: what it should be, and how far it is."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from models.common.errors import GazelineError
from models.common.files import relative_path, sha256_of
from models.common.tables import blame
from realtime.analysis import store
from realtime.analysis.adapter import Adapter
from realtime.analysis.corrections import CORRECTIONS, read_corrections, timelines_of
from realtime.analysis.export.elan import has_edits
from realtime.analysis.inputs import Input
from realtime.analysis.names import PEOPLE, Names, PeopleFile
from realtime.analysis.options import Options, choices_of, inference_settings
from realtime.analysis.outputs import Outputs, key_of
from realtime.analysis.scoring import Scorer
from realtime.analysis.tracks import TABLE as REGIONS_TABLE
from realtime.analysis.trials import Trial
from realtime.attention.regions import Regions, as_fields, changed, read_regions
from realtime.settings import Settings

RULES = 2  # raise it when the tables' columns or their meaning change
OWN_REGIONS, OWN_MASKS, ELAN, REPORT = "regions.toml", "masks.toml", "looks.eaf", "report.html"
TABLES = ("summary.csv", "looks.csv", "events.csv", "sequences.csv", "totals.csv")
FRAMES = "frames.csv"
RECORD_KEYS = {  # what the study's tables take from an input's record
    *("notes", "people", "named", "frames", "duration_s", "settings"),
    *("model", "detector", "weights", "adapted", "gazeline"),
}
OVERLAYS = ("overlay.mp4", "overlay.jpg")


@dataclass(frozen=True)
class Inference:
    """Leave to run the models."""

    settings: Settings
    models: dict[str, Any]  # their names and hashes, which a worker's must match
    again: bool = False  # also if they have run


@dataclass(frozen=True)
class Job:
    """It reads the store's `info` once, so make another after the models have run."""

    input: Input
    folder: Path
    options: Options = field(default_factory=Options)
    trials: list[Trial] | None = None  # this input's; None if the study has none
    study_adapter: Adapter | None = None
    inference: Inference | None = None

    @cached_property
    def info(self) -> dict[str, Any] | None:
        return store.read_info(self.folder / store.NAME)

    @property
    def has_store(self) -> bool:
        """Whether the models have run on this content, with any settings."""
        fingerprint = self.input.fingerprint
        return bool(self.info and (not fingerprint or store.is_of(self.info, fingerprint)))

    @property
    def is_inferred(self) -> bool:
        """Whether they have run as the study asks. Another release's weights are as good."""
        if not (self.info and self.has_store):
            return False
        choices = self.info.get("choices") or choices_of(self.info)
        stored, asked = map(inference_settings, (self.info["settings"], self.options.settings))
        return choices == self.options.choices and stored == asked

    @property
    def weights(self) -> str:
        return key_of(store.models_of(self.info or {}))

    @property
    def adapter(self) -> Adapter | None:
        """The study's, if it was fitted for these weights and this view."""
        adapter, is_usual = self.study_adapter, not (self.folder / OWN_REGIONS).exists()
        fits = adapter and adapter.fitted_for == self.setup and not self.input.is_photo
        return adapter if fits and is_usual else None

    @property
    def setup(self) -> str:
        """All that an adapter's features and labels rest on."""
        return key_of(self.weights, self.options.settings, as_fields(self.options.regions))

    @property
    def media(self) -> str:
        return relative_path(self.input.path, self.folder)

    @property
    def study_key(self) -> str:
        """Names what the study decides of this input's rows."""
        options, trials = self.options, self.trials and [t._replace(input="") for t in self.trials]
        asked = options.choices, options.settings, as_fields(options.regions), trials
        return key_of(RULES, self.input.name, self.input.fingerprint, asked)

    @property
    def scoring_key(self) -> str:
        own = self._hashes(PEOPLE, CORRECTIONS, OWN_REGIONS)
        return key_of(self.study_key, self.weights, own, self.adapter and self.adapter.key)

    @property
    def overlay_key(self) -> str:
        return key_of(self.scoring_key, self.privacy_key)

    @property
    def privacy_key(self) -> str:
        return key_of(self.options.blur, as_fields(self.options.masks), self._hashes(OWN_MASKS))

    @property
    def overlay(self) -> Path:
        return self.folder / OVERLAYS[self.input.is_photo]

    @property
    def needs_overlay(self) -> bool:
        """One that exists is kept up to date, also if the study asks for no more."""
        record = Outputs(self.folder).record
        if not self.overlay.exists():
            return self.options.overlay or bool(record.get("overlay_due"))
        return record.get("overlay_key") != self.overlay_key

    @property
    def has_tables(self) -> bool:
        """Whether it has rows for the study's tables. They may predate an edit of its files."""
        outputs = Outputs(self.folder)
        is_same = outputs.record.get("study_key") == self.study_key
        is_whole = outputs.record.keys() >= RECORD_KEYS
        return is_same and is_whole and all(map(outputs.is_intact, TABLES))

    @property
    def is_scored(self) -> bool:
        outputs = Outputs(self.folder)
        record, elan = outputs.record, self.folder / ELAN
        if record.get("key") != self.scoring_key or record.get("media") != self.media:
            return False
        has_elan = outputs.is_intact(ELAN) or has_edits(elan)
        moving = [REGIONS_TABLE] * any(region.moves for region in self.regions().values())
        files = FRAMES, REPORT, *moving
        return self.has_tables and has_elan and all(map(outputs.is_intact, files))

    def regions(self) -> Regions:
        return self._with_own(self.options.regions, OWN_REGIONS)

    def masks(self) -> Regions:
        masks = self._with_own(self.options.masks, OWN_MASKS)
        if tracked := [name for name, mask in masks.items() if mask.track]:
            raise GazelineError(
                f"The mask {tracked[0]} cannot be tracked, as a lost track would reveal what it "
                "hides. Move it by keyframes."
            )
        return masks

    def names(self, people: PeopleFile | None = None) -> Names:
        """By `people`, or else by the input's own file."""
        if not self.info:
            raise GazelineError(f"{self.folder} has no results yet: run `gazeline analyze`.")
        path = self.folder / PEOPLE
        return Names(people or PeopleFile.read(path), self.info, path)

    def scorer(self, *, model_only: bool = False) -> Scorer:
        """`model_only` leaves out the corrected targets, and the adapter that learnt from them."""
        people, path = self.names(), self.folder / CORRECTIONS
        rows = [] if model_only else read_corrections(path)
        with blame(str(path)):
            timelines = timelines_of(rows, people)
        stored = self.folder / store.NAME, self.info or {}
        adapter = None if model_only else self.adapter
        return Scorer(
            *stored, people, self.regions(), self.options.for_scoring(), timelines, adapter
        )

    def rows(self, table: str) -> Iterator[dict[str, str]]:
        """The cells of one of its `TABLES`, as they are written."""
        with (self.folder / table).open(encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file)

    def edited_files(self) -> list[Path]:
        """Copies of `looks.eaf` with edits that `gazeline correct` has not taken."""
        record = Outputs(self.folder).record
        known = {record["files"].get(ELAN), *record.get("taken", [])}
        paths = sorted(self.folder.glob("*.eaf"))
        return [path for path in paths if sha256_of(path) not in known and has_edits(path)]

    def _with_own(self, regions: Regions, name: str) -> Regions:
        own = self.folder / name
        return changed(regions, read_regions(own if own.exists() else None))

    def _hashes(self, *files: str) -> list[str | bool]:
        return [path.is_file() and sha256_of(path) for path in map(self.folder.joinpath, files)]
