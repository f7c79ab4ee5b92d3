"""A whole study of virtual subjects, drawn at once instead of recorded in real time."""

import zlib
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import cv2
from joblib import Parallel, delayed

from calibration.cues import Cue
from calibration.settings import Settings
from calibration.simulator.camera import VirtualCamera
from calibration.simulator.conditions import Conditions
from calibration.simulator.faults import Faults
from calibration.simulator.people import People
from models.common.tables import write_table

COLUMNS = ("image", "subject", "pose", "target", "yaw_deg", "pitch_deg")


def draw_study(folder: Path, subjects: Sequence[str], frames: int, settings: Settings) -> Path:
    """`frames` pictures of each subject in each pose. Returns the table of their true angles."""
    rows = Parallel(-1)(delayed(_rows)(folder, name, frames, settings) for name in subjects)
    write_table(table := folder / "study.csv", COLUMNS, chain(*rows))
    return table


def _rows(folder: Path, subject: str, frames: int, settings: Settings) -> list[Sequence[object]]:
    conditions = Conditions(reach_deg=90)  # so that every pose has the same range of angles
    people, protocol = People(settings.board, Faults(), conditions=conditions), settings.protocol
    camera = VirtualCamera(people, settings.camera, subject)
    time_s, rows = float(zlib.crc32(subject.encode()) % 1000), []  # so that each moves differently
    quality = [cv2.IMWRITE_JPEG_QUALITY, settings.frames.quality]
    (folder / subject).mkdir(parents=True)
    for pose in protocol.poses:
        people.act(Cue("pose", values=() if pose.yaw_deg is None else (pose.yaw_deg,)), time_s)
        for frame in range(frames):
            target = frame % len(protocol.crosses)
            people.act(Cue("cross", values=tuple(protocol.crosses[target])), time_s)
            time_s += protocol.seconds
            name = f"{subject}/{pose.name}-{frame:04d}.jpg"
            image = camera.grainy(camera.picture(time_s), frame)
            cv2.imencode(".jpg", image, quality)[1].tofile(folder / name)
            row: Sequence[object] = (
                name,
                subject,
                pose.name,
                target + 1,
                *people.truth(time_s)[:2],
            )
            rows.append(row)
    return rows
