"""The `gazeline` command."""

import os

from models.common.terminal import command_line, run_command
from realtime.commands import coding, live, stream, study

# The matrices here are tiny, and the BLAS library's threads would spin in every process.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

app = command_line(
    "Follow people's gaze in video: live over ZeroMQ, or in recorded studies.\n\n"
    "gazeline-models lists, evaluates and trains the models.\n\n"
    "gazeline-calibrate records eye-gaze ground truth, and fits eye models."
)
app.callback()(study.version_option)
app.command()(live.run)
app.command()(stream.listen)
app.command()(stream.mark)
app.command()(stream.replay)
app.command()(stream.keys)
app.command()(study.analyze)
app.command()(study.regions)
app.command()(coding.correct)
app.command()(coding.adapt)
app.command()(coding.agree)
app.command()(coding.remove)
app.command()(live.doctor)


def main() -> None:
    run_command(app)


def run_alone() -> None:
    alone = command_line("")
    alone.command()(live.run)
    run_command(alone)
