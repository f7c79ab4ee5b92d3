"""The one owner of the live app's workers: which run, what each is doing, and which have failed."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from multiprocessing.connection import wait
from typing import Any, Literal, NamedTuple

from models.common.errors import GazelineError
from realtime.live.messages import Displayed, Ended, Inferred, Loaded, Opened
from realtime.live.ring import FrameRef
from realtime.live.worker import Died, Failed, Worker

log = logging.getLogger(__name__)

TICK_S = 0.05  # the longest wait for a message
MOST_DEATHS, DEATHS_S = 3, 60.0
SHORTEST_LIMIT_S, LONGEST_LIMIT_S = 2.0, 120.0
LIMIT_FACTOR, RECENT_FRAMES = 10, 1000


class Role(NamedTuple):
    job: Literal["capture", "inference", "viewer"]
    source: str | None = None  # inference serves all sources


INFERENCE = Role("inference")


class HangLimit:
    """How long inference may take on a frame: a multiple of the slowest of its recent frames."""

    def __init__(self) -> None:
        self._recent_s: deque[float] = deque(maxlen=RECENT_FRAMES)
        self._has_hung = False

    @property
    def seconds(self) -> float:
        if not self._recent_s:  # the model's speed is unknown
            return LONGEST_LIMIT_S
        usual_s = max(SHORTEST_LIMIT_S, LIMIT_FACTOR * max(self._recent_s))
        return min(usual_s * (LIMIT_FACTOR if self._has_hung else 1), LONGEST_LIMIT_S)

    def finished(self, duration_s: float) -> None:
        """A frame with people took that long. Empty frames say nothing of the model's speed."""
        self._recent_s.append(duration_s)
        self._has_hung = False

    def hung(self) -> None:
        """Allow more until a frame finishes, in case it was only slow, as with a sudden crowd."""
        self._has_hung = True


class Supervisor:
    """Starts, watches and stops the workers. Whether to replace one is its caller's choice."""

    def __init__(self) -> None:
        self._workers: dict[Role, Worker] = {}
        self._deaths_s: dict[str | None, deque[float]] = defaultdict(
            lambda: deque(maxlen=MOST_DEATHS)
        )
        self._had_loaded: dict[Role, bool] = {}
        self._limit = HangLimit()
        self._inferring_s: float | None = None  # for how long; None while it has no frame

    def start(self, role: Role, *arguments: Any) -> None:
        """`arguments` go to the `run` function of the job's module."""
        self._workers[role] = Worker(role.job, *arguments)

    def stop(self, role: Role) -> None:
        worker = self._workers.pop(role)
        worker.stop()
        self._had_loaded[role] = worker.is_loaded
        if role == INFERENCE:
            self._inferring_s = None

    def close(self) -> None:
        for role in list(self._workers):
            self.stop(role)

    def is_running(self, role: Role) -> bool:
        return role in self._workers

    def is_idle(self, role: Role) -> bool:
        """Whether it runs and waits to be sent something."""
        return role in self._workers and self._workers[role].idle

    def has_message(self, role: Role) -> bool:
        """Whether one waits for the next `poll`."""
        return self._workers[role].pipe.poll()

    def had_loaded(self, role: Role) -> bool:
        """Whether the last worker that was stopped in this role had got as far as working."""
        return self._had_loaded[role]

    def send(self, role: Role, message: object) -> None:
        self._workers[role].send(message)
        if role == INFERENCE:
            self._inferring_s = 0.0

    def poll(self, elapsed_s: float) -> Iterator[tuple[Role, object]]:
        """Wait a tick for messages. `elapsed_s` since the last call counts toward time limits.

        A worker that gives `Ended`, `Failed` or `Died` has been stopped already.
        """
        ready = wait([worker.pipe for worker in self._workers.values()], TICK_S)
        if self._inferring_s is not None:
            self._inferring_s += elapsed_s
        for role, worker in list(self._workers.items()):
            message = (
                worker.receive() if worker.pipe in ready else worker.check_heartbeat(elapsed_s)
            )
            if message is None and role == INFERENCE:
                message = self._hang()
            if message is not None:
                self._note(role, worker, message)
                yield role, message

    def may_restart(self, role: Role) -> bool:
        """Count a death. False if there have been too many for its source, or for inference."""
        times_s = self._deaths_s[role.source]
        times_s.append(now_s := time.perf_counter())
        return len(times_s) < MOST_DEATHS or now_s - times_s[0] >= DEATHS_S

    def report_death(self, role: Role, cause: str) -> None:
        """For a worker that the app cannot do without: raises unless it may be restarted."""
        if not self.may_restart(role):
            raise GazelineError(f"{cause} That makes {MOST_DEATHS} times in a minute.")
        log.warning("%s Starting another.", cause)

    def _note(self, role: Role, worker: Worker, message: object) -> None:
        match message:
            case FrameRef():
                worker.is_loaded = True
            case Opened():
                worker.idle = not message.is_live
            case Displayed():
                worker.idle, worker.is_loaded = True, message.is_open
            case Loaded():
                worker.idle = worker.is_loaded = True
            case Inferred():
                if any(result and len(result.people.ids) for result in message.results):
                    self._limit.finished(self._inferring_s or 0.0)
                worker.idle, self._inferring_s = True, None
            case Ended() | Failed() | Died():
                self.stop(role)

    def _hang(self) -> Died | None:
        if self._inferring_s is None or self._inferring_s <= (limit_s := self._limit.seconds):
            return None
        self._limit.hung()
        return Died(f"The inference process spent {limit_s:.0f} s on one frame.")
