"""A subject's folder: what is in it, and making one without ever replacing another."""

from pathlib import Path
from typing import Self

from calibration.settings import Settings, checked_name
from models.common.errors import GazelineError
from models.common.stored import Document
from realtime.address import printable

HEADER, LABELS, SUMMARY, REPORT = "recording.json", "labels.csv", "summary.json", "report.html"


class Recording(Document):
    subject: str
    simulated: bool
    tracker: bool = True  # without one, only the crosses are known
    settings: Settings

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / HEADER).is_file():
            raise GazelineError(f"{folder} is not a subject's recording: it has no {HEADER}.")
        return cls.load(folder / HEADER)

    def create(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        public = self.settings.model_copy(update={"source": printable(self.settings.source)})
        self.model_copy(update={"settings": public}).save(folder / HEADER)


def subject_folder(out: Path, subject: str) -> Path:
    try:
        return out / checked_name(subject)
    except ValueError as error:
        raise GazelineError(f"The subject's name {error}.") from error


def runs_in(folder: Path) -> list[Path]:
    """A run is what one start of `record` wrote."""
    return sorted(folder.glob("run-[0-9][0-9][0-9]"))


def new_run(folder: Path) -> Path:
    last = max((int(run.name[-3:]) for run in runs_in(folder)), default=0)
    run = folder / f"run-{last + 1:03d}"
    run.mkdir()
    return run
