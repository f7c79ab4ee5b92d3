"""Batches for gaze training: views of photos, the people in them, and their labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.common.boxes import Floats, areas, as_boxes, centres, sizes
from models.common.images import Image, warp
from models.data.cases import GazeCase, photo_of, size_of
from models.inference.crops import crop_matrix
from models.training.augment import Matrix, degrade, move_heads, move_points
from models.training.features import FeatureCache
from models.training.teaching import TeacherOutputs
from models.training.views import View, random_view

MOST_HEADS = 4  # per view, so that one crowd does not fill a batch
# For a target outside the picture, the heatmap learns a little of where the line of sight leaves.
EXIT_WEIGHT = 0.05
SCENE_LABELS = (
    "heads",
    "aspect",
    "point",
    "point_weight",
    "in_frame",
    "teacher_heatmap",
    "teacher_in_frame",
)


@dataclass(frozen=True)
class GazeBatches:
    """`size` scenes with their people, then at least `lone` more people with no scene.

    Direction takes the most learning, and a crop alone teaches it at a quarter of the cost. Lone
    people also round the number of crops up to a multiple of `lone`: a GPU plans each shape anew.
    """

    pictures: Sequence[Sequence[GazeCase]]
    size: int
    lone: int
    sides: tuple[int, int]  # of scene and crop
    features: FeatureCache | None = None  # in place of pixels, for frozen backbones
    teacher: TeacherOutputs | None = None

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        batch: dict[str, list[Any]] = defaultdict(list)
        for owner in range(self.size):
            count = self._add(batch, rng, MOST_HEADS, with_scene=True)
            batch["owners"] += [owner] * count
        missing = self.lone + -len(batch["owners"]) % (self.lone or 1)
        while missing:
            missing -= self._add(batch, rng, min(missing, MOST_HEADS), with_scene=False)
        return {name: np.stack(values) for name, values in batch.items()}

    def _add(
        self, batch: dict[str, list[Any]], rng: np.random.Generator, most: int, with_scene: bool
    ) -> int:
        """Add a random view's people, and say how many."""
        cases = self.pictures[int(rng.integers(len(self.pictures)))]
        view = random_view(cases, size_of(cases[0]), rng, may_tilt=not self.features)
        cases, heads = _visible(cases, view, most, rng)
        for case, head in zip(cases, heads, strict=True):
            labels = _labels(case, head, view)
            if self.teacher:
                labels |= _teacher_labels(self.teacher.head(case), view)
            for name, value in labels.items():
                if with_scene or name not in SCENE_LABELS:
                    batch[name].append(np.asarray(value, np.float32))
        if self.features:
            batch["head_features"] += [self.features.head(case, view.mirrored) for case in cases]
        else:
            photo = photo_of(cases[0])
            for head in heads * np.tile(view.size, 2).astype(np.float32):
                crop = crop_matrix(head, self.sides[1])
                batch["crops"].append(degrade(_cut(photo, view, crop, self.sides[1]), rng))
        if with_scene:
            batch["sampling_grids"].append(view.sampling_grid.astype(np.float32))
            if self.teacher:
                batch["teacher_saliency"].append(self.teacher.saliency(cases[0], view.mirrored))
            if self.features:
                batch["scene_features"].append(self.features.scene(cases[0]))
            else:
                stretch = np.eye(2, 3) * (self.sides[0] / view.size)[:, None]
                batch["scenes"].append(degrade(_cut(photo, view, stretch, self.sides[0]), rng))
        return len(cases)


def _cut(photo: Image, view: View, matrix: Matrix, side: int) -> Image:
    """The square to which `matrix` maps the view, without making the view."""
    return warp(photo, matrix @ np.vstack([view.pixels, [0, 0, 1]]), side, side)


def _visible(
    cases: Sequence[GazeCase], view: View, most: int, rng: np.random.Generator
) -> tuple[list[GazeCase], Floats]:
    """The cases whose heads show, with boxes as loose as a detector's."""
    pixels = np.stack([case.head for case in cases]) * np.tile(view.photo_size, 2)
    heads = as_boxes(move_heads(pixels, view.pixels) / np.tile(view.size, 2))
    shown = areas(heads.clip(0, 1)) / areas(heads)
    chosen = rng.permutation(np.flatnonzero(shown >= 0.7 * shown.max()))[:most]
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
        "labelled": not case.from_teacher,
    }


def _teacher_labels(output: np.void, view: View) -> dict[str, Any]:
    turn = view.pixels[:, :2] / np.linalg.norm(view.pixels[:, :2], axis=0)
    return {
        "teacher_heatmap": output["heatmap"],
        "teacher_in_frame": output["in_frame"],
        "teacher_direction": turn @ output["direction"],
        "teacher_embedding": output["embedding"][int(view.mirrored)],
    }
