"""A study's folder: its inputs and options, and every change that a user makes to it."""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from models.common.errors import GazelineError
from models.common.files import path_from, relative_path, replace_text
from models.common.tables import blame
from realtime.analysis import store
from realtime.analysis.adapter import ADAPTER, Adapter
from realtime.analysis.corrections import (
    CORRECTIONS,
    Correction,
    anchored,
    append_corrections,
    read_corrections,
    timelines_of,
)
from realtime.analysis.inputs import Input
from realtime.analysis.job import Job
from realtime.analysis.names import PEOPLE, PeopleFile
from realtime.analysis.options import Options
from realtime.analysis.outputs import RELEASE, RESULT, STUDY, Outputs, read_record
from realtime.analysis.pooling import write_study_tables
from realtime.analysis.runner import run_job
from realtime.analysis.trials import InputNames, by_input

log = logging.getLogger(__name__)

LOCK, LOCK_WAIT_S = ".lock", 2.0
BACKUP = ".study-backup.json"


class Study:
    """`inputs` and `options` are read from `folder`, which need not exist yet.

    To change either, do so inside `with study.writing():`, and call `save`.
    """

    inputs: dict[str, Input]
    options: Options
    adapter: Adapter | None

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._lock = FileLock(self.folder / LOCK, LOCK_WAIT_S)
        self._read()

    @staticmethod
    def is_at(folder: Path) -> bool:
        return (folder / STUDY).exists() or any(folder.glob(f"*/{store.NAME}"))

    @classmethod
    def open(cls, folder: Path) -> "Study":
        """One that exists."""
        if not cls.is_at(folder):
            raise GazelineError(f"{folder} is not a folder of results from `gazeline analyze`.")
        return cls(folder)

    @classmethod
    def around(cls, folder: Path) -> tuple["Study", str | None]:
        """The study at `folder`; or, for an input's folder, its study and that input's name."""
        place = folder.resolve()
        if cls.is_at(place.parent) and place.name in (study := cls(place.parent)).inputs:
            return study, place.name
        return cls.open(folder), None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, and start from what the last one left. It can be nested."""
        is_new = not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = self._lock.acquire()
        except Timeout:
            raise GazelineError(
                f"Another Gazeline is writing to {self.folder}. Try again when it has finished."
            ) from None
        try:
            with held:
                if self._lock.lock_counter == 1:
                    self._read()
                yield
        except GazelineError:
            if is_new and all(path.name == LOCK for path in self.folder.iterdir()):
                shutil.rmtree(self.folder)  # a command that is refused leaves nothing behind
            raise

    def save(self, **fields: Any) -> None:
        inputs = {
            name: {"path": relative_path(path, self.folder), "fingerprint": mark, "copies": copies}
            for name, (path, _, mark, copies) in sorted(self.inputs.items())
        }
        options = self.options.as_fields(self.folder)
        for name in self.inputs:  # an input belongs to the study for as long as its folder does
            (self.folder / name).mkdir(exist_ok=True)
        outputs = Outputs(self.folder, STUDY)
        outputs.save(gazeline=RELEASE, **options, inputs=inputs, **fields)
        replace_text(self.folder / BACKUP, json.dumps(outputs.record))

    @property
    def input_names(self) -> InputNames:
        return InputNames({name: item.path for name, item in self.inputs.items()})

    def jobs(self) -> Iterator[Job]:
        """One for each input, in order of name."""
        return self._jobs(sorted(self.inputs))

    def job(self, name: str) -> Job:
        if name not in self.inputs:
            raise GazelineError(f"{self.folder} has no input called {name}.")
        return next(self._jobs([name]))

    def correct(self, name: str, corrections: Iterable[Correction]) -> None:
        """Add corrections, which give people by name or id. `score` brings them into the tables."""
        with self.writing():
            job = self.job(name)
            people, path = job.names(), job.folder / CORRECTIONS
            added = [row for correction in corrections for row in anchored(correction, people)]
            if added and read_corrections(path)[-len(added) :] != added:
                append_corrections(path, added)

    def set_people(self, name: str, people: PeopleFile) -> None:
        """Replace an input's `people.toml`, if its ids and its corrections allow that."""
        with self.writing():
            job = self.job(name)
            names, path = job.names(people), job.folder / CORRECTIONS
            with blame(str(path)):
                timelines_of(read_corrections(path), names)
            for _ in names.applied(store.read_chunks(job.folder / store.NAME)):
                pass  # which refuses merged ids that are seen together
            people.write(job.folder / PEOPLE)

    def remove(self, name: str) -> None:
        """Delete all that the study holds of an input. Its own file is left alone."""
        with self.writing():
            job, names = self.job(name), self.input_names
            if job.folder in job.input.path.parents:
                raise GazelineError(f"Move {job.input.path} out of {job.folder} first.")
            with suppress(FileNotFoundError):
                shutil.rmtree(job.folder)
            del self.inputs[name]
            if self.adapter and name in self.adapter.inputs:
                self.set_adapter(None)
                log.warning("The adapter had learnt from %s, and is removed too.", name)
            if trials := self.options.trials:
                kept = [trial for trial in trials if names.candidates(trial.input) != [name]]
                self.options = replace(self.options, trials=kept)
            self.save()
            self.score()
            for path in sorted(self.folder.glob("*.edited*")):
                log.warning("%s is yours, and may still hold rows of %s.", path, name)

    def set_adapter(self, adapter: Adapter | None) -> None:
        with self.writing():
            self.adapter = adapter
            if adapter:
                adapter.save(self.folder / ADAPTER)
            else:
                (self.folder / ADAPTER).unlink(missing_ok=True)

    def score(self) -> dict[str, str]:
        """Bring every table, report and overlay up to date, with no model run. Returns failures."""
        with self.writing():
            self.save()
            causes = {}
            for job in (job for job in self.jobs() if job.is_inferred):
                if job.needs_overlay:
                    log.info("Drawing the overlay of %s.", job.input.name)
                causes[job.input.name] = run_job(job)
            self.write_tables()
        return {name: cause for name, cause in causes.items() if cause}

    def write_tables(self) -> None:
        with self.writing():
            write_study_tables(self.folder, self.jobs)

    def _jobs(self, names: Iterable[str]) -> Iterator[Job]:
        trials = self.options.trials
        with blame("The trials"):
            own = {} if trials is None else by_input(trials, self.input_names)
        options = replace(self.options, trials=None)
        for name in names:
            yield Job(self.inputs[name], self.folder / name, options, own.get(name), self.adapter)

    def _read(self) -> None:
        """Each fact is kept in two places, so that one damaged file loses nothing."""
        needed = {"inputs", *Options().as_fields(self.folder)}
        records = [read_record(self.folder / name) or {} for name in (STUDY, BACKUP)]
        record = next((record for record in records if record.keys() >= needed), records[0])
        listed, results = record.get("inputs", {}), {}
        is_whole = record.keys() >= needed
        self.inputs = {}
        for folder in sorted(self.folder.glob("*/")):
            name, result = folder.name, read_record(folder / RESULT) or {}
            if name in listed:
                entry, path = listed[name], path_from(self.folder, listed[name]["path"])
            elif result or (folder / store.NAME).exists():
                entry, path = result, path_from(folder, result.get("path", "unknown"))
            else:
                continue
            copies = tuple(entry.get("copies", ()))
            self.inputs[name] = Input(path, name, entry.get("fingerprint", ""), copies)
            if not is_whole:
                results[name] = result
        if is_whole:
            self.options = Options.from_fields(record, self.folder)
        else:
            self.options = Options.from_results(record, results, self.folder)
        path = self.folder / ADAPTER
        self.adapter = Adapter.load(path) if path.exists() else None
