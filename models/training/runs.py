"""A training run from labels to an exported model, in a folder of its own."""

import hashlib
import logging
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from models.catalogue import Kind, find_model
from models.common.errors import GazelineError
from models.common.files import sha256_of
from models.data.cases import GazeCase, HeadPhoto, by_picture, photo_id
from models.data.datasets import Label
from models.data.native import write_labels
from models.design import Design
from models.follower import GazeFollower
from models.inference.detector import HeadDetector
from models.networks.chooser import ChooserNet
from models.networks.detector import DetectorNet
from models.networks.direction import DirectionNet, pace
from models.networks.gaze import GazeNet
from models.training.chooser import ChooserBatches, chooser_losses, examples
from models.training.detector import Collages, detector_losses
from models.training.direction import DirectionBatches, direction_losses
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
from models.training.gaze_losses import GazeLosses
from models.training.loop import Schedule, best_device, fit
from models.training.verifier import VerifierBatches, doubtful_heads, verifier_losses

log = logging.getLogger(__name__)

MODEL, CHECKPOINT, HELD_BACK = "model.onnx", "checkpoint.pt", "held-back.json"


def hold_back(labels: Sequence[Label], share: float, out: Path) -> list[Label]:
    """Write a share of the photos to a label file, always the same ones, and return the rest."""
    held = [zlib.crc32(photo_id(label.image).encode()) < share * 2**32 for label in labels]
    if any(held):
        write_labels(out / HELD_BACK, (label for label, h in zip(labels, held, strict=True) if h))
    return [label for label, h in zip(labels, held, strict=True) if not h]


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


def train_direction(
    cases: Sequence[GazeCase], out: Path, schedule: Schedule, start: str | None, batch_size: int
) -> Path:
    """Train the direction network, from DINOv2's weights or from the model `start`."""
    recipe = {"labels": _fingerprint(cases), "start": _identity("direction", start)}
    recipe["batch_size"] = str(batch_size)
    torch.manual_seed(schedule.seed)
    net = load_direction(start) if start else DirectionNet(pretrained=True)
    batches = DirectionBatches(cases, batch_size)
    fit(net, batches, direction_losses, schedule, out / CHECKPOINT, str(recipe), pace)
    export_direction(net, out / MODEL, recipe | asdict(schedule))
    return out / MODEL


def train_verifier(
    photos: Sequence[HeadPhoto], out: Path, schedule: Schedule, start: str, detector: str
) -> Path:
    """Give the direction network `start` a verifier for that detector. Its cues stay the same."""
    recipe = {"labels": _fingerprint(photos), "start": _identity("direction", start)}
    recipe["detector"] = _identity("heads", detector)
    doubts = list(doubtful_heads(photos, HeadDetector(detector)))
    if len({is_head for _, is_head in doubts}) < 2:
        raise GazelineError("The detector must be in doubt about both heads and other things.")
    torch.manual_seed(schedule.seed)
    net = load_direction(start)
    batches = VerifierBatches.of(net, *zip(*doubts, strict=True))
    fit(net.verifier, batches, verifier_losses, schedule, out / CHECKPOINT, str(recipe))
    export_direction(net, out / MODEL, recipe | asdict(schedule), verifies=True)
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
    teacher: str | None = None,
    cache: Path | None = None,
) -> Path:
    """Train a new network of the design `start`, or fine-tune the model of that name."""
    recipe = {
        "labels": _fingerprint(cases),
        "start": _identity("gaze", start) if isinstance(start, str) else asdict(start),
        "teacher": _identity("gaze", teacher),
        "batch_size": batch_size,
    }
    torch.manual_seed(schedule.seed)
    net = load_gaze(start) if isinstance(start, str) else GazeNet(start, pretrained=True)
    master = load_gaze(teacher) if teacher else None
    if master and (master.design, net.design) != (Design.of("large"), Design.of("builtin")):
        raise GazelineError("--teacher takes a large model, and teaches the builtin network.")
    if master and not isinstance(start, str):
        _inherit(net, master)
    frozen = net if net.design.network == "large" else master
    features = None
    if frozen:
        features = FeatureCache(cache or out / "features", frozen)
        features.fill(frozen, cases)
        frozen.to(best_device())
    sides = None if frozen is net else (net.scene.side, net.gaze.side)
    lone = 2 * batch_size if net.design.head and net.design.network != "paper" else 0
    batches = GazeBatches(by_picture(cases), batch_size, lone, sides, features)
    backbones = net.scene.backbone, net.gaze.backbone
    if frozen is net:  # set aside, or every step would average them and every checkpoint hold them
        del net.scene.backbone, net.gaze.backbone
    fit(net, batches, GazeLosses(master), schedule, out / CHECKPOINT, str(recipe))
    net.scene.backbone, net.gaze.backbone = backbones
    export_gaze(net, out / MODEL, recipe | asdict(schedule))
    return out / MODEL


def _inherit(net: GazeNet, teacher: GazeNet) -> None:
    """Start from the teacher's layers wherever the two networks have the same shape."""
    own = net.state_dict()
    net.load_state_dict(
        {k: v for k, v in teacher.state_dict().items() if k in own and own[k].shape == v.shape},
        strict=False,
    )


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
