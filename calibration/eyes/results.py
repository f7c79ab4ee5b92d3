"""What `baselines` leaves: results.json, predictions.csv and the printed tables."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from calibration.eyes import paper, plots
from calibration.eyes.experiments import GUESS, OURS, Experiments, Personal, names
from calibration.eyes.faces import Cases
from calibration.eyes.scores import Scores
from models.common.errors import GazelineError
from models.common.files import replace_text, written
from models.common.stored import Document
from models.common.tables import write_table
from models.common.terminal import aligned_lines

RESULTS, PREDICTIONS = "results.json", "predictions.csv"
MEASURES = ("mae_yaw", "pcc_yaw", "mae_pitch", "pcc_pitch")
HEADINGS = ("MAE yaw", "PCC yaw", "MAE pitch", "PCC pitch")
SHOWN_ACROSS_POSES = ("intensity-pca", OURS)


class Results(Document):
    leave_one_out: dict[str, Scores]  # by method
    mean_guess: Scores  # of always answering with the training pictures' mean angles
    cross_pose: dict[str, dict[str, dict[str, Scores]]] | None = None  # by method, then both poses
    personal: Personal | None = None
    by_subject: dict[str, dict[str, Scores]]  # by method and subject
    pictures: dict[str, int]
    settings: dict[str, object]

    def as_json(self) -> str:
        absent = {name for name in ("cross_pose", "personal") if not getattr(self, name)}
        return self.model_dump_json(indent=1, exclude=absent)

    def lines(self) -> Iterator[str]:
        subjects, used = len(self.by_subject[OURS]), self.pictures["used"]
        yield f"Leaving one subject out: {subjects} subjects, {used} pictures, errors in degrees"
        if self.settings["labels_from"] == ["simulator"]:
            yield "A rehearsal on the simulator."
        yield from _table({**self.leave_one_out, "(the mean angles)": self.mean_guess})
        for method, trained in (self.cross_pose or {}).items():
            if method not in SHOWN_ACROSS_POSES:
                continue
            tested = dict.fromkeys(pose for cells in trained.values() for pose in cells)
            rows = [
                [f"Test {pose}", *(_cell(c.get(pose)) for c in trained.values())] for pose in tested
            ]
            yield f"\nAcross poses, {method}: MAE/PCC of yaw, then of pitch"
            yield from aligned_lines([["", *(f"Train {pose}" for pose in trained)], *rows])
        if personal := self.personal:
            yield (
                f"\nA personal calibration on {personal.frames} pictures of one sitting: "
                f"{personal.subjects} subjects"
            )
            yield from _table(
                {
                    "other sittings, before": personal.before,
                    "other sittings, after": personal.after,
                    "the same sitting, after": personal.same_sitting,
                }
            )


def check_folder(out: Path) -> None:
    """Before the long work: earlier results may be replaced, but no file of the user's."""
    out.mkdir(parents=True, exist_ok=True)
    taken = [name for name in (RESULTS, PREDICTIONS, *plots.NAMES) if (out / name).exists()]
    try:
        if taken:
            Results.load(out / RESULTS)
    except (GazelineError, OSError) as error:
        raise GazelineError(
            f"{out / taken[0]} is not from `baselines`: give another --out."
        ) from error


def run_baselines(found: Cases, out: Path, frames: int, most_trained: int) -> Results:
    study = Experiments(found.cases, most_trained)
    predictions, by_pose, personal = study.leave_one_out(), study.cross_pose(), study.personal()
    guess = predictions.pop(GUESS)
    cross_pose = {
        method: {
            trained: {
                pose: scores
                for pose in names(study.poses)
                if (scores := study.scores(made[method], pose))
            }
            for trained, made in by_pose.items()
        }
        for method in predictions
    }
    results = Results(
        leave_one_out={method: study.scores(angles) for method, angles in predictions.items()},
        mean_guess=study.scores(guess),
        cross_pose=cross_pose if by_pose else None,
        personal=personal,
        by_subject={method: study.by_subject(angles) for method, angles in predictions.items()},
        pictures=found.counts,
        settings={
            "labels_from": sorted({case.sample.truth for case in found.cases}),
            "landmarker_sha256": found.landmarker_sha256,
            "frames": frames,
            "most_trained": most_trained,
            "most_tuned": paper.MOST_TUNED,
            "dimensions": paper.DIMENSIONS,
            "costs": paper.COSTS,
            "gammas": paper.GAMMAS,
        },
    )
    replace_text(out / RESULTS, results.as_json() + "\n")
    columns = ["image", "subject", "pose", "yaw_deg", "pitch_deg"]
    columns += [f"{method}_{angle}" for method in predictions for angle in columns[3:5]]
    angles = np.hstack([study.labels, *predictions.values()]).tolist()
    samples = [case.sample for case in found.cases]
    with written(out / PREDICTIONS) as draft:
        rows = ([str(s.image), s.subject, s.pose, *a] for s, a in zip(samples, angles, strict=True))
        write_table(draft, columns, rows)
    plots.draw(out, study, predictions, results.by_subject, results.cross_pose)
    return results


def _table(rows: dict[str, Scores]) -> list[str]:
    cells = [[name, *(_number(scores[m]) for m in MEASURES)] for name, scores in rows.items()]
    return aligned_lines([["", *HEADINGS], *cells])


def _cell(scores: Scores | None) -> str:
    return "{}/{} {}/{}".format(*(_number(scores[m]) for m in MEASURES)) if scores else "-"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
