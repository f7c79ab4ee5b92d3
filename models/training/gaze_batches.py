"""Batches for gaze training: views of photos, the people in them, and their labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.common.boxes import Floats, areas, as_boxes, centres, sizes
from models.common.images import resize, warp
from models.data.cases import GazeCase, photo_of, size_of
from models.inference.crops import crop_matrix, head_crops
from models.training.augment import degrade, move_heads, move_points
from models.training.features import FeatureCache
from models.training.views import View, random_view

MOST_HEADS = 4  # per view, so that one crowd does not fill a batch
# For a target outside the picture, the heatmap learns a little of where the line of sight leaves.
EXIT_WEIGHT = 0.05
SCENE_LABELS = ("heads", "aspect", "point", "point_weight", "in_frame")


@dataclass(frozen=True)
class GazeBatches:
    """`size` scenes with their people, then the people of `lone` more photos with no scene.

    Direction takes the most learning, and a crop alone teaches it at a quarter of the cost.
    """

    pictures: Sequence[Sequence[GazeCase]]
    size: int
    lone: int
    sides: tuple[int, int] | None  # of scene and crop, if the network learns from pixels
    features: FeatureCache | None  # if it, or its teacher, has frozen backbones

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        batch: dict[str, list[Any]] = defaultdict(list)
        for owner, index in enumerate(rng.integers(len(self.pictures), size=self.size + self.lone)):
            cases, whole = self.pictures[index], owner < self.size
            view = random_view(cases, size_of(cases[0]), rng, self.sides is not None)
            cases, heads = _visible(cases, view, rng)
            for case, head in zip(cases, heads, strict=True):
                for name, value in _labels(case, head, view).items():
                    if whole or name not in SCENE_LABELS:
                        batch[name].append(np.asarray(value, np.float32))
            if whole:
                batch["owners"] += [owner] * len(cases)
            if self.sides:
                photo = photo_of(cases[0])
                if whole:
                    picture = warp(photo, view.pixels, *view.size)
                    batch["scenes"].append(degrade(resize(picture, *[self.sides[0]] * 2), rng))
                    crops = list(head_crops(picture, heads, self.sides[1]))
                else:
                    crops = [_lone_crop(photo, head, view, self.sides[1]) for head in heads]
                batch["crops"] += [degrade(crop, rng) for crop in crops]
            if self.features:
                batch["head_features"] += [self.features.head(c, view.mirrored) for c in cases]
            if self.features and whole:
                batch["scene_features"].append(self.features.scene(cases[0]))
                batch["sampling_grids"].append(view.sampling_grid.astype(np.float32))
        return {name: np.stack(values) for name, values in batch.items()}


def _lone_crop(photo: np.ndarray, head: Floats, view: View, side: int) -> np.ndarray:
    """The view's crop of one head, without making the view."""
    crop = crop_matrix(head * np.tile(view.size, 2).astype(np.float32), side)
    return warp(photo, crop @ np.vstack([view.pixels, [0, 0, 1]]), side, side)


def _visible(
    cases: Sequence[GazeCase], view: View, rng: np.random.Generator
) -> tuple[list[GazeCase], Floats]:
    """The cases whose heads show, with boxes as loose as a detector's."""
    pixels = np.stack([case.head for case in cases]) * np.tile(view.photo_size, 2)
    heads = as_boxes(move_heads(pixels, view.pixels) / np.tile(view.size, 2))
    shown = areas(heads.clip(0, 1)) / areas(heads)
    chosen = rng.permutation(np.flatnonzero(shown >= 0.7 * shown.max()))[:MOST_HEADS]
    heads = heads[chosen].clip(0, 1)
    extent = np.tile(sizes(heads), 2)
    grown = np.array([-0.5, -0.5, 0.5, 0.5]) * rng.normal(0, 0.08, (len(heads), 1))
    heads += extent * (grown + rng.uniform(-0.08, 0.08, heads.shape))
    return [cases[i] for i in chosen], heads.clip(0, 1).astype(np.float32)


def _labels(case: GazeCase, head: Floats, view: View) -> dict[str, Any]:
    point: np.ndarray
    point, direction, inside, weight = centres(head), np.zeros(2), False, 0.0
    if len(case.gaze):
        target = move_points(case.gaze.mean(0) * view.photo_size, view.pixels) / view.size
        sight = target - centres(head)
        direction = sight * view.size / max(float(np.linalg.norm(sight * view.size)), 1e-6)
        inside = case.in_frame and bool(np.abs(target - 0.5).max() <= 0.51)
        room = np.where(sight > 0, 1 - centres(head), centres(head))
        reach = (room / np.maximum(np.abs(sight), 1e-6)).min()
        point, weight = (target, 1.0) if inside else (centres(head) + reach * sight, EXIT_WEIGHT)
    return {
        "heads": head,
        "aspect": view.size[0] / view.size[1],
        "point": point.clip(0, 1),
        "point_weight": weight,
        "direction": direction,  # zero for a look at the camera, which has none in the picture
        "direction_weight": len(case.gaze) > 0 or case.at_camera,
        "in_frame": inside,
        "upright": not view.tilted,
    }
