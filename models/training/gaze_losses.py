"""What the gaze network learns from its labels, and from a teacher."""

import torch
from torch import Tensor
from torch.nn import functional

from models.networks.gaze import GazeNet, Prediction
from models.networks.pathways import GazePathway, Placement
from models.training.loop import Batch

LABEL_SHARE = 0.5  # beside a teacher


def gaze_losses(net: GazeNet, batch: Batch) -> dict[str, Tensor]:
    result, embedding, direction = _predict(net, batch)
    labelled = batch["labelled"]
    point = net.readout.loss(result.raw, batch["point"]) * batch["point_weight"]
    terms = {"point": point, "in_frame": 3 * _binary(result.in_frame_logit, batch["in_frame"])}
    if isinstance(net.gaze, GazePathway):
        misses = _von_mises(direction, batch["direction"])
        terms["direction"] = 1.5 * misses * batch["direction_weight"]
    terms = {name: (term * labelled[: len(term)]).mean() for name, term in terms.items()}
    if "teacher_heatmap" not in batch:
        return terms
    terms = {name: LABEL_SHARE * term for name, term in terms.items()}
    return terms | _taught(result, embedding, direction, batch)


def taught_heatmaps(batch: Batch) -> tuple[Tensor, Tensor]:
    """The teacher's heatmaps of whole pictures as each view shows them, and the share it shows."""
    grids = batch["sampling_grids"][batch["owners"]]
    view_area = (grids[:, 0, 0] * grids[:, 1, 1] - grids[:, 0, 1] * grids[:, 1, 0]).abs()
    heatmaps = _in_view(batch["teacher_heatmap"][:, None], grids, "zeros").flatten(1)
    total = heatmaps.sum(1)
    return heatmaps / total[:, None].clamp(min=1e-6), (total * view_area).clamp(max=1)


def _taught(
    result: Prediction, embedding: Tensor, direction: Tensor, batch: Batch
) -> dict[str, Tensor]:
    wanted, mass = taught_heatmaps(batch)
    in_frame = batch["teacher_in_frame"] * mass
    divergence = functional.kl_div(result.raw.log_softmax(-1), wanted, reduction="none").sum(1)
    saliency = _in_view(batch["teacher_saliency"], batch["sampling_grids"], "border")
    # The teacher's embedding is of the upright crop.
    apart = (embedding.float() - batch["teacher_embedding"]).square().mean(1) * batch["upright"]
    return {
        "taught_heatmap": 2 * (divergence * (in_frame + 0.1 * mass)).mean(),
        "taught_in_frame": 3 * _binary(result.in_frame_logit, in_frame).mean(),
        "taught_direction": 1.5
        * _von_mises(direction, _mean_of(batch["teacher_direction"])).mean(),
        "taught_embedding": 3 * apart.mean(),
        "taught_saliency": 5 * (result.saliency.float() - saliency).square().mean(),
    }


def _predict(net: GazeNet, batch: Batch) -> tuple[Prediction, Tensor, Tensor]:
    """The prediction for heads in scenes; then embedding and direction for these and lone ones."""
    if "scene_features" in batch:
        scenes = _in_view(batch["scene_features"], batch["sampling_grids"], "border")
        heads = batch["head_features"].float()
    else:
        scenes, heads = net.scene.backbone(batch["scenes"]), net.gaze.backbone(batch["crops"])
    count, placement = len(batch["owners"]), Placement(batch["heads"], batch["aspect"])
    result = net.predict(scenes, heads[:count], placement, batch["owners"])
    _, embedding, direction = result.sight
    if isinstance(net.gaze, GazePathway) and len(heads) > count:
        lone = net.gaze.encode(heads[count:])
        embedding, direction = torch.cat([embedding, lone[0]]), torch.cat([direction, lone[1]])
    return result, embedding, direction


def _in_view(maps: Tensor, sampling_grids: Tensor, padding: str) -> Tensor:
    """Cropping and mirroring a photo's maps stands in for doing so to the photo."""
    with torch.autocast(maps.device.type, enabled=False):
        grid = functional.affine_grid(sampling_grids, list(maps.shape), False)
        return functional.grid_sample(maps.float(), grid, "bilinear", padding, False)


def _binary(logits: Tensor, wanted: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")


def _concentration(predicted: Tensor) -> Tensor:
    return (predicted.square().sum(1) + 1e-4).sqrt()


def _von_mises(predicted: Tensor, wanted: Tensor) -> Tensor:
    """Negative log likelihood of a direction, the prediction's length being its concentration."""
    concentration = _concentration(predicted)
    normaliser: Tensor = torch.special.i0e(concentration).log() + concentration
    return normaliser - (predicted * wanted).sum(1)


def _mean_of(predicted: Tensor) -> Tensor:
    """The mean of the unit vectors that a von Mises distribution gives."""
    concentration = _concentration(predicted)
    length: Tensor = torch.special.i1e(concentration) / torch.special.i0e(concentration)
    return predicted * (length / concentration)[:, None]
