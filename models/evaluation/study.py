"""Answers from the `frames.csv` of a study, in which each video was seen whole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from models.common.boxes import Floats
from models.common.errors import GazelineError
from models.common.tables import blame, read_table
from models.data.cases import GazeCase
from models.evaluation.looks import Answer, HeadPrediction, answer

HEAD = ("head_x1", "head_y1", "head_x2", "head_y2")
DIRECTION = ("direction_x", "direction_y", "direction_z")
COLUMNS = ("frame", "person", *HEAD, "in_frame", "target_kind", "target")


def read_answers(study: Path, cases: Sequence[GazeCase]) -> Iterator[Answer]:
    """Each case's file must have the folder of its name in `study`."""
    by_file = defaultdict(list)
    for case in cases:
        if case.window:
            raise GazelineError(f"{case.origin}: a study has whole pictures, and this is a window.")
        by_file[case.image].append(case)
    for file, group in by_file.items():
        path = study / file.stem / "frames.csv"
        frames: dict[int, list[dict[str, str]]] = {case.frame or 0: [] for case in group}
        for origin, row in read_table(path, COLUMNS, {}):
            with blame(origin):
                if row["person"] and int(row["frame"]) in frames:
                    if row.get("corrected") == "1":
                        raise ValueError("this frame is corrected, so it is not the model's answer")
                    frames[int(row["frame"])].append(row)
        with blame(str(path)):
            answers = [answer(case, _predictions(frames[case.frame or 0])) for case in group]
        yield from answers


def _predictions(rows: Sequence[dict[str, str]]) -> list[HeadPrediction]:
    heads = {row["person"]: _numbers(row, HEAD) for row in rows}
    return [
        HeadPrediction(
            heads[row["person"]],
            "other" if row["target_kind"] == "region" else row["target_kind"],
            heads.get(row["target"]),
            float(row["in_frame"]),
            _numbers(row, DIRECTION),
        )
        for row in rows
    ]


def _numbers(row: dict[str, str], columns: Sequence[str]) -> Floats:
    return np.array([row.get(column) or np.nan for column in columns], np.float32)
