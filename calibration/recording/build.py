"""Writing a recording's labels, summary and report from its raw files."""

from pathlib import Path

from calibration.recording.folder import LABELS, REPORT, SUMMARY, Recording
from calibration.recording.labels import Label, as_csv
from calibration.recording.replay import Replay, replay
from calibration.report.page import page
from calibration.report.summary import Summary, summarise
from models.common.files import replace_text


def build_outputs(
    folder: Path, recording: Recording, delay_ms: float | None = None
) -> tuple[Replay, Summary]:
    replayed = replay(folder, recording, delay_ms)
    replace_text(folder / LABELS, as_csv([Label._fields, *replayed.labels]))
    summary = summarise(recording, replayed)
    summary.save(folder / SUMMARY)
    replace_text(folder / REPORT, page(summary, replayed.labels))
    return replayed, summary
