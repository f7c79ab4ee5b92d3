"""What the gaze network learns from its labels, and from a teacher."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from models.networks.gaze import GazeNet, Prediction
from models.networks.pathways import GazePathway, Placement
from models.training.loop import Batch


@dataclass(frozen=True)
class GazeLosses:
    teacher: GazeNet | None = None

    def __call__(self, net: GazeNet, batch: Batch) -> dict[str, Tensor]:
        result, embedding, direction = _predict(net, batch)
        inside = result.in_frame_logit
        terms = {
            "point": (net.readout.loss(result.raw, batch["point"]) * batch["point_weight"]).mean(),
            "in_frame": 3 * functional.binary_cross_entropy_with_logits(inside, batch["in_frame"]),
        }
        if isinstance(net.gaze, GazePathway):
            misses = _von_mises(direction, batch["direction"])
            terms["direction"] = 1.5 * (misses * batch["direction_weight"]).mean()
        if self.teacher is None:
            return terms
        with torch.no_grad():
            lesson, lesson_embedding, _ = _predict(self.teacher, batch)
        # The teacher's head features are of the upright crop, so tilted views go by labels alone.
        upright, in_scene = batch["upright"], batch["upright"][: len(inside)]
        heatmap = functional.kl_div(
            result.raw.log_softmax(-1), lesson.raw.softmax(-1), reduction="none"
        )
        apart = (embedding.float() - lesson_embedding).square().mean(1)
        in_frame = functional.binary_cross_entropy_with_logits(
            inside, lesson.in_frame_logit.sigmoid(), reduction="none"
        )
        return {name: 0.6 * term for name, term in terms.items()} | {
            "taught_heatmap": (heatmap.sum(1) * in_scene).mean(),
            "taught_embedding": 4 * (apart * upright).mean(),
            "taught_in_frame": 0.3 * (in_frame * in_scene).mean(),
            "taught_saliency": 5 * (result.saliency.float() - lesson.saliency).square().mean(),
        }


def _predict(net: GazeNet, batch: Batch) -> tuple[Prediction, Tensor, Tensor]:
    """The prediction for heads in scenes; then embedding and direction for these and lone ones."""
    if net.design.network == "large":
        # Cropping and mirroring the cached maps stands in for doing so to the photo.
        maps = batch["scene_features"].float()
        with torch.autocast(maps.device.type, enabled=False):
            grid = functional.affine_grid(batch["sampling_grids"], list(maps.shape), False)
            scenes = functional.grid_sample(maps, grid, "bilinear", "border", False)
        heads = batch["head_features"].float()
    else:
        scenes, heads = net.scene.backbone(batch["scenes"]), net.gaze.backbone(batch["crops"])
    count, placement = len(batch["owners"]), Placement(batch["heads"], batch["aspect"])
    result = net.predict(scenes, heads[:count], placement, batch["owners"])
    _, embedding, direction = result.sight
    if isinstance(net.gaze, GazePathway) and len(heads) > count:
        lone = net.gaze.look(heads[count:])
        embedding, direction = torch.cat([embedding, lone[0]]), torch.cat([direction, lone[1]])
    return result, embedding, direction


def _von_mises(predicted: Tensor, wanted: Tensor) -> Tensor:
    """Negative log likelihood of a direction, the prediction's length being its concentration."""
    concentration = (predicted.square().sum(1) + 1e-4).sqrt()
    normaliser: Tensor = torch.special.i0e(concentration).log() + concentration
    return normaliser - (predicted * wanted).sum(1)
