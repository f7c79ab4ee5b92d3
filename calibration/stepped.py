"""The virtual lab on a clock of its own, in which the real procedures run as fast as they can.

There is no serial line and no thread: each poll moves time on, and hands over what is due by then.
"""

from pathlib import Path
from typing import Self

from calibration.fastrak.driver import record_format
from calibration.fastrak.link import BAUD_RATES
from calibration.fastrak.stream import LATENCY_S, PERIOD_S, Stream
from calibration.feeds import Arrival
from calibration.lab import Lab
from calibration.recording.build import build_outputs
from calibration.recording.folder import Recording, runs_in
from calibration.recording.live import record_run
from calibration.report.summary import Summary
from calibration.rig import ReadyRig, Rig
from calibration.settings import HAT, STYLUS, Settings
from calibration.setup.rig import measure_rig
from calibration.simulator.score import save_truth
from calibration.simulator.virtual_lab import VirtualLab
from models.common.errors import GazelineError
from realtime.transport.sockets import Access
from realtime.types import Frame

STEP_S = 0.032
TRANSIT_S = LATENCY_S + 0.004  # from a measurement until its last byte has arrived
LONGEST_S = 300.0  # the virtual operator never gives up, so the lab does


class SteppedLab(Lab):
    """Unless `draws_subject`, frames that no procedure looks at repeat the one before."""

    def __init__(
        self,
        settings: Settings,
        stations: tuple[int, ...],
        virtual: VirtualLab,
        draws_subject: bool,
    ) -> None:
        super().__init__(settings, stations, False, virtual)
        self._virtual, self._draws_subject = virtual, draws_subject
        self._start_s = self._time_s = virtual.people.last_cued_s + 1
        self._cycles = self._frames = 0

    def __enter__(self) -> Self:
        self.format = record_format(self.settings.tracker, self.stations, BAUD_RATES[0])
        self.stream = Stream(self.format)
        commands = ["ufv2\r", "e1,0\r", "N1,0,0,0\r", *(f"l{n},0\r" for n in (STYLUS, *HAT))]
        for n, items in self.format.items.items():
            commands += [f"l{n},1\r", f"H{n},0,0,-1\r", f"O{n},{','.join(map(str, items))}\r"]
        self._virtual.unit.receive("".join([*commands, "C"]).encode(), self._time_s)
        self._virtual.camera.truths.clear()
        return self

    def __exit__(self, *_: object) -> None:
        """There is no device to close."""

    def now_s(self) -> float:
        return self._time_s

    def poll(self) -> None:
        self._time_s += STEP_S
        if self._time_s > self._start_s + LONGEST_S:
            raise GazelineError(f"The procedure was not finished in {LONGEST_S:g} s.")
        while (due_s := self._start_s + self._frames / self.settings.camera.fps) < self._time_s:
            self._take(Arrival(self._frame(due_s), due_s))
            self._frames += 1
        data, unit = b"", self._virtual.unit
        while (cycle_s := self._start_s + self._cycles * PERIOD_S) < self._time_s - TRANSIT_S:
            data += unit.faults.on_the_line(unit.cycle(cycle_s), cycle_s)
            self._cycles += 1
        self._take(Arrival(data, self._time_s))

    def _frame(self, due_s: float) -> Frame:
        camera, people = self._virtual.camera, self._virtual.people
        exposed_s = due_s - people.conditions.delay_s
        camera.truths.append(people.truth(exposed_s))
        action = people.doing(exposed_s).cue.action
        is_looked_at = action in ("board", "wave", "hold", *["cross"] * self._draws_subject)
        if self.image is not None and not is_looked_at and self._cue.action != "wave":
            return Frame(self.image)
        return Frame(camera.grainy(camera.picture(exposed_s), self._frames))


def stepped_rig(settings: Settings, virtual: VirtualLab, path: Path, *redo: str) -> ReadyRig:
    """What `rig` does."""
    rig = Rig.open(path, simulated=True)
    with SteppedLab(settings, (STYLUS,), virtual, False) as lab:
        for _ in measure_rig(lab, rig, path, rig.steps_to_do(redo), virtual.screen_mm):
            pass
    return Rig.load(path).ready(path)


def stepped_recording(
    settings: Settings, virtual: VirtualLab, rig: ReadyRig, folder: Path, draws_subject: bool = True
) -> Summary:
    """What `record` does, into a new folder."""
    settings = settings.model_copy(update={"bind": "tcp://127.0.0.1:*"})
    recording = Recording(subject=folder.name, simulated=True, settings=settings)
    lab = SteppedLab(settings, (STYLUS, *HAT), virtual, draws_subject)
    record_run(lab, rig, folder, recording, None, (), Access(None, False))
    [run] = runs_in(folder)
    save_truth(run, 0, virtual.camera.truths)
    return build_outputs(folder, recording)[1]
