"""One run of `record`: the devices, the recorder and the session, started and stopped in order."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from calibration.lab import Lab
from calibration.recording.events import Started
from calibration.recording.eye_check import EyeCheck
from calibration.recording.folder import Recording
from calibration.recording.progress import Progress
from calibration.recording.recorder import Recorder, encoded
from calibration.recording.session import Session
from calibration.rig import ReadyRig
from calibration.setup.sitting import check_rig
from realtime.address import public_name
from realtime.transport.publisher import Publisher
from realtime.transport.sockets import Access

log = logging.getLogger(__name__)


def record_run(
    lab: Lab,
    rig: ReadyRig | None,
    folder: Path,
    recording: Recording,
    earlier: Progress | None,
    redo: Sequence[str],
    access: Access,
    eyes: EyeCheck | None = None,
) -> None:
    """`earlier` is None for a new recording, whose folder is made once the devices work.

    With no `rig` there is no tracker.
    """
    settings = lab.settings
    progress = earlier or Progress(settings.protocol)
    source = "simulator" if lab.virtual else public_name(settings.source)
    with closing(Publisher(settings.bind, source, access)) as publisher, lab:
        image = lab.picture()
        if rig:
            rig.lens.check_size(image)
        if eyes:
            eyes.reader.check(image)
        rig, check = check_rig(lab, rig) if rig else (None, None)
        if not earlier:
            recording.create(folder)
        seconds = progress.trials * len(progress.done) * settings.protocol.seconds
        needed = seconds * settings.camera.fps * len(encoded(image, settings.frames))
        if (free := shutil.disk_usage(folder).free) < needed:
            log.warning("The frames need %.0f MB, and %.0f MB are free.", needed / 1e6, free / 1e6)
        started = Started(
            to_unix_s=publisher.to_unix_s,
            format=lab.format if rig else None,
            rig=rig,
            fps=settings.camera.fps,
            check=check,
        )
        log.info("Recording to %s, with the truth on %s", folder, publisher.address)
        with closing(Recorder(folder, recording, started, progress, publisher, eyes)) as recorder:
            lab.on_arrival = recorder.take
            if lab.virtual:  # so that its truths are numbered as the recorder's frames are
                del lab.virtual.camera.truths[: lab.frames_taken]
            session = Session(lab, rig, recorder)
            for pose in redo:
                session.redo(pose)
            session.run()
