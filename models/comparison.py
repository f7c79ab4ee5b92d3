"""The paper's Table 1 on any data set: baselines, the network, and its ablations."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from models.common.errors import GazelineError
from models.data.cases import GazeCase
from models.design import ABLATIONS, Design, Network
from models.evaluation import baselines
from models.evaluation.gaze import Outcome, run_cases
from models.evaluation.svm import Features, GridSvm
from models.grids import GRIDS
from models.inference.gaze import GazeModel
from models.inference.session import Session
from models.training.loop import Schedule
from models.training.runs import train_gaze

log = logging.getLogger(__name__)


def baseline_rows(
    train: Sequence[GazeCase], test: Sequence[GazeCase]
) -> Iterator[tuple[str, list[Outcome]]]:
    inside = [case for case in train if case.in_frame]
    if not inside:
        raise GazelineError("No training case has its target in frame.")
    yield "random", run_cases(baselines.Random(), test)
    yield "centre", run_cases(baselines.centre, test)
    yield "fixed-bias", run_cases(baselines.FixedBias(inside), test)
    yield "free-viewing-saliency", run_cases(baselines.FreeViewing(), test)
    features = Features(inside)
    yield "svm-one-grid", run_cases(GridSvm(features, GRIDS["grid-5"]), test)
    yield "svm-shifted-grids", run_cases(GridSvm(features, GRIDS["shifted-grids"]), test)
    if human := baselines.one_human(test):
        yield "one-human", human
    else:
        log.info("No one-human row: no test case has several labellers.")


def network_rows(
    train: Sequence[GazeCase],
    test: Sequence[GazeCase],
    network: Network,
    schedule: Schedule,
    out: Path,
) -> Iterator[tuple[str, list[Outcome], Session]]:
    """Each variant is trained in its own folder, so an interrupted table goes on where it was."""
    for ablation in (None, *ABLATIONS):
        name, design = ablation or "full", Design.of(network, ablation)
        log.info("Network: %s", name)
        model = GazeModel(train_gaze(train, out / name, schedule, design, cache=out / "features"))
        yield name, run_cases(model, test), model.session
