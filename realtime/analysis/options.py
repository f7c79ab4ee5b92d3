"""What a study remembers of its commands. An option that is left out keeps its value."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from models.catalogue import is_catalogued
from models.common.errors import GazelineError
from models.common.files import path_from, relative_path
from realtime.analysis.outputs import key_of
from realtime.analysis.store import PARTS
from realtime.analysis.trials import InputNames, Trial, read_trials
from realtime.attention.regions import Region, Regions, as_fields, read_regions
from realtime.settings import Settings, validated

log = logging.getLogger(__name__)

Blur = Literal["none", "all", "heads"]
TYPED_FILES = ("regions", "masks", "trials")


def choices_of(models: Mapping[str, Any]) -> dict[str, str]:
    """A catalogue's model is chosen by name, whatever its weights; a user's own by its content."""
    choices = dict.fromkeys(PARTS, "builtin")
    for part in PARTS & models.keys():
        name = models[part]["name"]
        choices[part] = name if is_catalogued(name) else f"sha256:{models[part]['sha256']}"
    return choices


def inference_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Of `Settings.of_results`, those that the models' output depends on, with defaults added."""
    settings = validated(Settings, dict(values), "").of_results()
    return {name: value for name, value in settings.items() if name != "attention"}


@dataclass(frozen=True)
class Options:
    """`files` has the source of `regions`, `masks`, `trials` and each model of the user's own.

    The first three are read again on every run. If a file is gone, its last content holds.
    """

    choices: Mapping[str, str] = field(default_factory=lambda: choices_of({}))
    settings: Mapping[str, Any] = field(default_factory=lambda: Settings().of_results())
    regions: Regions = field(default_factory=dict)
    masks: Regions = field(default_factory=dict)
    trials: list[Trial] | None = None
    overlay: bool = False
    blur: Blur = "none"
    files: Mapping[str, Path] = field(default_factory=dict)
    has_moved: bool = False  # since it was saved, so `files` may now be someone else's

    @classmethod
    def from_fields(cls, record: Mapping[str, Any], folder: Path) -> Self:
        trials = record["trials"]
        return cls(
            record["choices"],
            validated(Settings, record["settings"], f"{folder}: ").of_results(),
            {name: Region(**region) for name, region in record["regions"].items()},
            {name: Region(**region) for name, region in record["masks"].items()},
            trials and [Trial(**trial) for trial in trials],
            record["overlay"],
            record["blur"],
            {name: path_from(folder, path) for name, path in record["sources"].items()},
            record["place"] != key_of(str(folder)),
        )

    @classmethod
    def from_results(
        cls, study: Mapping[str, Any], results: Mapping[str, Mapping[str, Any]], folder: Path
    ) -> Self:
        """From the inputs' own records, where `study` is of version 1 or is lost."""
        scored = {name: record for name, record in results.items() if "settings" in record}
        with_own_regions_last = sorted(scored, key=lambda n: (folder / n / "regions.toml").exists())
        record = {**(scored[with_own_regions_last[0]] if scored else {}), **study}
        trials = [
            Trial(**trial | {"input": name})
            for name, result in scored.items()
            for trial in result.get("trials", [])
            if (trial["name"], trial["start_s"], trial["end_s"])
            != ("all", 0, result.get("duration_s"))
        ]
        return cls(
            choices_of(record),
            validated(Settings, record.get("settings", {}), f"{folder}: ").of_results(),
            {name: Region(**region) for name, region in record.get("regions", {}).items()},
            trials=trials or None,
            blur="all" if any(result.get("blurred") for result in results.values()) else "none",
        )

    def as_fields(self, folder: Path) -> dict[str, Any]:
        return {
            "choices": self.choices,
            "settings": self.settings,
            "regions": as_fields(self.regions),
            "masks": as_fields(self.masks),
            "trials": self.trials and [trial._asdict() for trial in self.trials],
            "overlay": self.overlay,
            "blur": self.blur,
            "sources": {name: relative_path(path, folder) for name, path in self.files.items()},
            "place": None if self.has_moved else key_of(str(folder)),
        }

    def with_settings(self, named: Settings) -> Self:
        """With those settings that a file or an option names. The rest stay."""
        given, settings = named.model_dump(exclude_unset=True), dict(self.settings)
        for name in given.keys() & settings.keys():
            is_section = isinstance(given[name], dict)
            settings[name] = settings[name] | given[name] if is_section else given[name]
        return replace(self, settings=settings)

    def with_models(self, named: Settings, models: Mapping[str, Any]) -> Self:
        """With the models that `named` names. `models` has their names and hashes."""
        parts = named.model_fields_set & set(PARTS)
        files = {name: path for name, path in self.files.items() if name not in parts}
        own = {part: getattr(named, part) for part in parts}
        files |= {
            part: Path(name).resolve() for part, name in own.items() if not is_catalogued(name)
        }
        choices = {part: choices_of(models)[part] for part in parts}
        return replace(self, choices={**self.choices, **choices}, files=files)

    def with_files(self, named: Mapping[str, Path | None], inputs: InputNames) -> Self:
        """With the content of the `named` files, and of remembered ones that are still there."""
        files, contents = dict(self.files), {}
        for name in TYPED_FILES:
            path = named.get(name) or files.get(name)
            if not path or not (named.get(name) or path.exists()):
                if path and self.has_moved:
                    del files[name]
                continue
            content: Any = read_trials(path, inputs) if name == "trials" else read_regions(path)
            if not named.get(name) and content != getattr(self, name):
                if self.has_moved:
                    log.warning("The study keeps its %s. --%s %s takes these.", name, name, path)
                    del files[name]
                    continue
                log.info("The %s in %s have changed.", name, path)
            files[name], contents[name] = path.resolve(), content
        return replace(self, files=files, has_moved=False, **contents)

    def for_scoring(self) -> Settings:
        return validated(Settings, dict(self.settings), "")

    def for_models(self, machine: Settings) -> Settings:
        """The study's models and settings, on the device and the threads of `machine`."""
        models = {}
        for part, choice in self.choices.items():
            path = self.files.get(part)
            if not (is_catalogued(choice) or (path and path.exists())):
                raise GazelineError(f"The study's own {part} is not found: name its file again.")
            models[part] = choice if is_catalogued(choice) else str(path)
        where = {"device": machine.device, "threads": machine.threads}
        return self.for_scoring().model_copy(update=models | where)
