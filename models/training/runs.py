"""A training run from labels to an exported model, in a folder of its own."""

import hashlib
import logging
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from models.catalogue import Kind, find_model
from models.common.errors import GazelineError
from models.common.files import sha256_of, written
from models.data.cases import GazeCase, HeadPhoto, by_picture, photo_id
from models.data.datasets import Label
from models.data.native import write_labels
from models.design import Design
from models.follower import GazeFollower
from models.inference.crops import TIGHT, WIDE
from models.networks import teacher
from models.networks.chooser import ChooserNet
from models.networks.detector import DetectorNet
from models.networks.direction import DirectionNet, pace
from models.networks.gaze import GazeNet
from models.networks.teacher import TeacherNet
from models.training.chooser import ChooserBatches, chooser_losses, examples
from models.training.detector import Collages, detector_losses
from models.training.direction import (
    Crops,
    DirectionBatches,
    Student,
    VerifierBatches,
    cue_losses,
    direction_losses,
)
from models.training.export import (
    export_chooser,
    export_detector,
    export_direction,
    export_gaze,
    load_detector,
    load_direction,
    load_gaze,
)
from models.training.features import FeatureCache
from models.training.gaze_batches import GazeBatches
from models.training.gaze_losses import gaze_losses
from models.training.loop import Batch, MakeBatch, Schedule, best_device, fit
from models.training.teaching import Teaching

log = logging.getLogger(__name__)

MODEL, CHECKPOINT, HELD_BACK = "model.onnx", "checkpoint.pt", "held-back.json"
TEACHER, CACHE = "teacher.safetensors", "features"


def hold_back(labels: Sequence[Label], share: float, out: Path) -> list[Label]:
    """Write a share of the photos to a label file, always the same ones, and return the rest."""
    if held := [label for label in labels if _is_held_back(label, share)]:
        write_labels(out / HELD_BACK, held)
    return not_held_back(labels, share)


def not_held_back(labels: Sequence[Label], share: float) -> list[Label]:
    return [label for label in labels if not _is_held_back(label, share)]


def _is_held_back(label: Label, share: float) -> bool:
    return zlib.crc32(photo_id(label.image).encode()) < share * 2**32


def train_heads(
    photos: Sequence[HeadPhoto], out: Path, schedule: Schedule, start: str | None = None
) -> Path:
    """Train a detector, from ImageNet's weights or from the model `start`."""
    recipe = {"labels": _fingerprint(photos), "start": _identity("heads", start)}
    torch.manual_seed(schedule.seed)
    net = load_detector(start) if start else DetectorNet(pretrained=True)
    fit(net, Collages(photos), detector_losses, schedule, out / CHECKPOINT, str(recipe))
    export_detector(net, out / MODEL, recipe | asdict(schedule))
    return out / MODEL


def train_teacher(
    cases: Sequence[GazeCase], out: Path, schedule: Schedule, batch_size: int
) -> Path:
    """Train a teacher, from DINOv2-base and the later layers of `large`."""
    recipe = {"labels": _fingerprint(cases), "batch_size": batch_size}
    torch.manual_seed(schedule.seed)
    net = TeacherNet(pretrained=True)
    _inherit(net, load_gaze("large"))
    sides = net.scene.side, net.gaze.side
    batches = _Joined(
        GazeBatches(by_picture(_with_targets(cases)), batch_size, 0, sides),
        DirectionBatches(cases, 2 * batch_size, net.gaze.side, WIDE),
    )
    fit(net, batches, _teacher_losses, schedule, out / CHECKPOINT, str(recipe), teacher.pace)
    with written(out / TEACHER) as draft:
        save_file({name: value.contiguous() for name, value in net.state_dict().items()}, draft)
    return out / TEACHER


def train_direction(
    cases: Sequence[GazeCase],
    out: Path,
    schedule: Schedule,
    start: str | None,
    batch_size: int,
    teaching: Teaching | None = None,
    doubtful: tuple[Sequence[HeadPhoto], Sequence[HeadPhoto]] | None = None,
) -> Path:
    """Train the direction network, from DINOv2's weights or from the model `start`.

    With `doubtful`, as `doubtful_heads` gives them, its verifier learns too.
    """
    recipe = {
        "labels": _fingerprint(cases),
        "start": _identity("direction", start),
        "doubtful": doubtful and [_fingerprint(photos) for photos in doubtful],
        "batch_size": batch_size,
    }
    outputs = None
    if teaching:
        if not isinstance(teaching.net, TeacherNet):
            raise GazelineError("--teacher takes what `gazeline-models train teacher` makes.")
        cases, outputs = teaching.prepare(cases)
        recipe["teacher"] = f"{outputs.digest} on {_fingerprint(cases)}"
    torch.manual_seed(schedule.seed)
    net = load_direction(start) if start else DirectionNet(pretrained=True)
    batches: MakeBatch = DirectionBatches(cases, batch_size, net.side, TIGHT, outputs)
    if doubtful:
        heads, false_heads = (Crops(photos, net.side, TIGHT) for photos in doubtful)
        batches = _Joined(batches, VerifierBatches(heads, false_heads, max(batch_size // 16, 1)))
    fit(Student(net), batches, direction_losses, schedule, out / CHECKPOINT, str(recipe), pace)
    export_direction(net, out / MODEL, recipe | asdict(schedule), verifies=bool(doubtful))
    return out / MODEL


def train_chooser(
    cases: Sequence[GazeCase],
    out: Path,
    schedule: Schedule,
    models: Sequence[str],
    detector: str,
    direction: str,
) -> Path:
    """Train a chooser on what those networks say about the cases."""
    recipe = {
        "labels": _fingerprint(cases),
        "models": [_identity("gaze", name) for name in models],
        "detector": _identity("heads", detector),
        "direction": _identity("direction", direction),
    }
    followers = [GazeFollower(m, detector=detector, direction_model=direction) for m in models]
    if not (pictures := list(examples(cases, followers))):
        raise GazelineError("The detector finds none of the labelled heads.")
    torch.manual_seed(schedule.seed)
    net, batches = ChooserNet(), ChooserBatches(pictures)
    fit(net, batches, chooser_losses, schedule, out / CHECKPOINT, str(recipe))
    export_chooser(net, out / MODEL, recipe | asdict(schedule))
    return out / MODEL


def train_gaze(
    cases: Sequence[GazeCase],
    out: Path,
    schedule: Schedule,
    start: Design | str,
    batch_size: int = 16,
    teaching: Teaching | None = None,
    cache: Path | None = None,
) -> Path:
    """Train a new network of the design `start`, or fine-tune the model of that name."""
    cases = _with_targets(cases)
    recipe = {
        "labels": _fingerprint(cases),
        "start": _identity("gaze", start) if isinstance(start, str) else asdict(start),
        "batch_size": batch_size,
    }
    torch.manual_seed(schedule.seed)
    net = load_gaze(start) if isinstance(start, str) else GazeNet(start, pretrained=True)
    lone = 2 * batch_size if net.design.head and net.design.network != "paper" else 0
    outputs = features = None
    if teaching:
        if not {net.design, teaching.net.design} <= {Design.of("builtin"), Design.of("large")}:
            raise GazelineError("--teacher is for builtin and large, with no ablation.")
        cases, outputs = teaching.prepare(cases)
        recipe["teacher"] = f"{outputs.digest} on {_fingerprint(cases)}"
        _inherit(net, teaching.net)
        lone = batch_size // 3  # the teacher tells far more about each head than a label does
    backbones = net.scene.backbone, net.gaze.backbone
    if net.design.network == "large" and best_device().type == "cpu":
        features = FeatureCache(cache or out / CACHE, net)
        features.fill(net, cases)
        # Set aside, or every step would average them and every checkpoint hold them.
        del net.scene.backbone, net.gaze.backbone
    sides = net.scene.side, net.gaze.side
    batches = GazeBatches(by_picture(cases), batch_size, lone, sides, features, outputs)
    fit(net, batches, gaze_losses, schedule, out / CHECKPOINT, str(recipe))
    net.scene.backbone, net.gaze.backbone = backbones
    export_gaze(net, out / MODEL, recipe | asdict(schedule))
    return out / MODEL


@dataclass(frozen=True)
class _Joined:
    first: MakeBatch
    second: MakeBatch

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        return self.first(rng) | self.second(rng)


def _teacher_losses(net: TeacherNet, batch: Batch) -> dict[str, torch.Tensor]:
    cues = net.cues(net.gaze.backbone(batch["faces"]))
    return gaze_losses(net, batch) | cue_losses(cues, batch)


def _with_targets(cases: Sequence[GazeCase]) -> list[GazeCase]:
    """A label that gives only a direction does not say whether the target is in the picture."""
    if not (kept := [case for case in cases if case.kind]):
        raise GazelineError("No labels with a target are left to train on.")
    return kept


def _inherit(net: GazeNet, source: GazeNet) -> None:
    """Start from the layers after the source's backbones, wherever they have the same shape."""
    own = net.state_dict()
    later = {k: v for k, v in source.state_dict().items() if k in own and ".backbone." not in k}
    net.load_state_dict({k: v for k, v in later.items() if own[k].shape == v.shape}, strict=False)


def _identity(kind: Kind, name: str | None) -> str | None:
    """By content, since every run's model has the same file name."""
    if name is None:
        return None
    model = find_model(kind, name)
    return f"{model.name}, SHA-256 {sha256_of(model.fetch())[:16]}"


def _fingerprint(labels: Sequence[GazeCase] | Sequence[HeadPhoto]) -> str:
    if not labels:
        raise GazelineError("No labels are left to train on.")
    digest = hashlib.sha256()
    for label in labels:
        for name, value in (vars(label) | {"image": label.image.name, "origin": ""}).items():
            exact = value.tobytes() if isinstance(value, np.ndarray) else str(value).encode()
            digest.update(name.encode() + exact)
    log.info("Training on %d labels", len(labels))
    return f"{len(labels)}, SHA-256 {digest.hexdigest()[:16]}"
