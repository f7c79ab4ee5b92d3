"""The `gazeline-calibrate` command."""

import io
import os
import sys

from calibration.commands import eyes, record, setup, tracker
from models.common.terminal import command_line, run_command

app = command_line("Record eye gaze with ground truth from a Polhemus FASTRAK, and learn from it.")
for command in (
    tracker.monitor,
    tracker.decode,
    tracker.simulate,
    setup.camera,
    setup.rig,
    record.record,
    record.build,
    eyes.baselines,
    eyes.fit,
):
    app.command()(command)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for tiny matrices, its threads only spin
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has a degree sign
    run_command(app)
