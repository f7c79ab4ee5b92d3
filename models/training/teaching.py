"""Distillation: a teacher's outputs for whole pictures, computed once and kept on disk.

They take 66 KB a picture and 3 KB a head. A student's views are then given the same outputs, cut
and mirrored, which costs far less than running the teacher on each view.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.common.boxes import areas, as_boxes, centres, iou
from models.common.images import resize
from models.cues import CUES, MIRROR
from models.data.cases import GazeCase, HeadPhoto, by_picture, photo_of, size_of
from models.inference.crops import head_crops
from models.inference.heatmaps import likely_points
from models.inference.mirror import mirror_boxes
from models.networks.gaze import GazeNet
from models.networks.pathways import EMBEDDING, MAP_SIDE, Placement
from models.networks.teacher import TeacherNet
from models.training.cache import ArrayCache, store
from models.training.loop import Batch, best_device, mixed_precision, on_device, prepared

PICTURES_PER_BATCH = 32
WHOLE_PICTURE_PRIOR = 0.5  # on the in-frame logit, as the teacher learnt from cropped views too
SMALLEST_HEAD_PX, MOST_HEADS, SAME_HEAD_IOU = 14, 8, 0.4
# The mean for a picture as it is and mirrored; `embedding` has a row for each.
HEAD_OUTPUT = np.dtype(
    [
        ("heatmap", np.float16, (2 * MAP_SIDE, 2 * MAP_SIDE)),
        ("in_frame", np.float32),
        ("direction", np.float32, 2),
        ("embedding", np.float16, (2, EMBEDDING)),
        ("cues", np.float32, CUES),  # zero unless the teacher is a `TeacherNet`
    ]
)


class TeacherOutputs(ArrayCache):
    def saliency(self, case: GazeCase, mirrored: bool) -> np.ndarray:
        """Laid out as the picture is, even if the teacher saw its mirror image."""
        return np.asarray(np.load(self.scene_path(case))[int(mirrored)])

    def head(self, case: GazeCase) -> np.void:
        """A record of `HEAD_OUTPUT`."""
        return np.load(self.head_path(case)).view(HEAD_OUTPUT)[0]

    def fill(self, net: GazeNet, cases: Sequence[GazeCase]) -> None:
        """Compute whatever is not there yet."""
        missing = {path: case for case in cases if not (path := self.head_path(case)).exists()}
        pictures = by_picture(missing.values())
        starts = range(0, len(pictures), PICTURES_PER_BATCH)
        chunks = [pictures[start : start + PICTURES_PER_BATCH] for start in starts]
        if not chunks:
            return
        device, make = best_device(), partial(_inputs, net.scene.side, net.gaze.side)
        net.to(device).eval()
        for chunk, batch in zip(chunks, prepared(make, chunks, "Asking the teacher"), strict=True):
            saliencies, records = _run_both_ways(net, on_device(batch, device))
            for group, saliency in zip(chunk, saliencies, strict=True):
                store(self.scene_path(group[0]), saliency)
            heads = (case for group in chunk for case in group)
            for case, record in zip(heads, records[:, None], strict=True):
                store(self.head_path(case), record.view(np.uint8))  # bytes load three times as fast
        net.cpu()

    def completed(self, case: GazeCase) -> GazeCase:
        """The case with the teacher's target, if it has no label: views are cut around that."""
        if not case.from_teacher or (output := self.head(case))["in_frame"] < 0.5:
            return case
        point = likely_points(output["heatmap"][None].astype(np.float32))
        return replace(case, gaze=point, in_frame=True)


@dataclass(frozen=True)
class Teaching:
    """A teacher, the folder for its outputs, and photos whose other heads it may teach from."""

    net: GazeNet
    cache: Path
    photos: Sequence[HeadPhoto] = ()

    def prepare(self, cases: Sequence[GazeCase]) -> tuple[list[GazeCase], TeacherOutputs]:
        """These cases and the further heads, with the teacher's outputs for all."""
        outputs = TeacherOutputs(self.cache, self.net)
        cases = [*cases, *_unlabelled(self.photos, cases)]
        outputs.fill(self.net, cases)
        return [outputs.completed(case) for case in cases], outputs


def _unlabelled(photos: Sequence[HeadPhoto], cases: Sequence[GazeCase]) -> Iterator[GazeCase]:
    """A case for each of a photo's larger heads that has none."""
    labelled = defaultdict(list)
    for case in cases:
        labelled[case.image, case.frame, case.window].append(case.head)
    for photo in photos:
        known = as_boxes(labelled[photo.image, photo.frame, photo.window])
        heads = photo.heads[np.argsort(-areas(photo.heads))[:MOST_HEADS]]
        heads = heads[iou(heads, known).max(1, initial=0) < SAME_HEAD_IOU]
        for head in heads:
            if areas(head) * np.prod(size_of(photo)) >= SMALLEST_HEAD_PX**2:
                yield GazeCase(
                    *(photo.image, head, centres(head), np.zeros((0, 2), np.float32), False),
                    origin=photo.origin,
                    window=photo.window,
                    frame=photo.frame,
                    from_teacher=True,
                )


def _inputs(scene_side: int, crop_side: int, chunk: Sequence[Sequence[GazeCase]]) -> dict[str, Any]:
    rows = []
    for owner, group in enumerate(chunk):
        photo, heads = photo_of(group[0]), np.stack([case.head for case in group])
        rows.append(
            {
                "scenes": resize(photo, scene_side, scene_side)[None],
                "crops": head_crops(photo, heads, crop_side),
                "heads": heads,
                "mirrored_heads": mirror_boxes(heads),
                "aspect": np.full(len(heads), photo.shape[1] / photo.shape[0], np.float32),
                "owners": np.full(len(heads), owner),
            }
        )
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _run_both_ways(net: GazeNet, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    plain = _run(net, batch["scenes"], batch["crops"], batch["heads"], batch)
    other = _run(
        net, batch["scenes"].flip(2), batch["crops"].flip(2), batch["mirrored_heads"], batch
    )
    records = np.zeros(len(batch["heads"]), HEAD_OUTPUT)
    records["heatmap"] = (plain["heatmap"] + other["heatmap"][..., ::-1]) / 2
    records["in_frame"] = (plain["in_frame"] + other["in_frame"]) / 2
    records["direction"] = (plain["direction"] + other["direction"] * MIRROR[:2]) / 2
    records["embedding"] = np.stack([plain["embedding"], other["embedding"]], 1)
    if "cues" in plain:
        records["cues"] = (plain["cues"] + other["cues"] * MIRROR) / 2
    saliency = np.stack([plain["saliency"], other["saliency"][..., ::-1]], 1)
    return saliency.astype(np.float16, order="C"), records


@torch.inference_mode()
def _run(
    net: GazeNet, scenes: Tensor, crops: Tensor, heads: Tensor, batch: Batch
) -> dict[str, np.ndarray]:
    with mixed_precision(scenes.device):
        features = net.gaze.backbone(crops)
        placement = Placement(heads, batch["aspect"])
        result = net.predict(net.scene.backbone(scenes), features, placement, batch["owners"])
        outputs = {
            "heatmap": net.readout.heatmaps(result.raw),
            "in_frame": (result.in_frame_logit + WHOLE_PICTURE_PRIOR).sigmoid(),
            "direction": result.sight.direction,
            "embedding": result.sight.embedding,
            "saliency": result.saliency,
        }
        if isinstance(net, TeacherNet):
            outputs["cues"] = net.cues(features)
    return {name: value.float().cpu().numpy() for name, value in outputs.items()}
