"""A batch's progress and the time left, on the terminal."""

import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress

from models.common.errors import GazelineError
from realtime.analysis.job import Job


class Meter:
    """Progress by the bytes of the inputs that need the models."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._weights: dict[str, int] = {}
        for job in jobs:
            self._weights[job.input.name] = 1
            with suppress(OSError, GazelineError):  # its job reports the cause
                if job.inference or job.needs_overlay:
                    self._weights[job.input.name] += job.input.path.stat().st_size
        self._total, self._done, self._count = sum(self._weights.values()), 0, 0
        self._start_s = self._said_s = time.monotonic()
        self._bar = Progress(
            console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        )
        self._task = self._bar.add_task("Analysing", total=self._total)
        self._bar.start()

    def within(self, job: Job, share: float) -> None:
        done = self._done + share * self._weights[job.input.name]
        self._bar.update(self._task, completed=done)
        if self._bar.disable and time.monotonic() - self._said_s > 60:
            self._say(f"{job.input.name}: {share:.0%}", done)

    def finish(self, job: Job, cause: str | None) -> None:
        self._done += self._weights[job.input.name]
        self._count += 1
        self._bar.update(self._task, completed=self._done)
        outcome = f"failed. {cause}" if cause else "done."
        self._say(f"[{self._count}/{len(self._weights)}] {job.input.name}: {outcome}", self._done)

    def close(self) -> None:
        self._bar.stop()

    def _say(self, words: str, done: float) -> None:
        self._said_s = time.monotonic()
        left_s = round((self._said_s - self._start_s) * (self._total - done) / max(done, 1))
        # Inputs that were done already say nothing about the time that the others take.
        if left_s and done > len(self._weights):
            words += f" About {timedelta(seconds=left_s)} left."
        print(words, file=sys.stderr)  # the bar, if there is one, moves down for it
