"""Pictures of what the gaze network's pathways do, after the paper's Figures 6 and 7."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from models.common.boxes import Floats, as_boxes
from models.common.drawing import WHITE, colour_of, draw_head, draw_text, fitted, sheet
from models.common.images import Image, read_image
from models.common.terminal import track
from models.inference.gaze import GazeModel
from models.looks import Gaze
from models.overlay import draw_people

ANY_HEAD = as_boxes([0.4, 0.4, 0.6, 0.6])  # saliency does not depend on who is looking


def pathway_sheet(model: GazeModel, image: Image, people: Sequence[Gaze]) -> Image:
    """A row per person: gaze mask, saliency, their product, and the result."""
    masks, saliency = model.pathways(image, as_boxes([person.head for person in people]))
    small, tiles = fitted(image, 400, 400), []
    for number, (person, mask) in enumerate(zip(people, masks, strict=True), 1):
        # Channels stand for different things, so each counts as much as it bears on the result.
        weights = _bearing(mask * saliency, person.heatmap)
        for title, maps in (
            ("gaze mask", mask),
            ("saliency", saliency),
            ("product", mask * saliency),
        ):
            tiles.append(_spotlight(small, np.tensordot(weights, maps, 1)))
            draw_head(tiles[-1], person.head, colour_of(number))
            draw_text(tiles[-1], title, (0, 0))
        tiles.append(small.copy())
        draw_people(tiles[-1], [person], [number])
        draw_text(tiles[-1], f"result: in frame {person.in_frame:.0%}", (0, 0))
    return sheet(tiles, 4)


def unit_sheet(model: GazeModel, photos: Sequence[Path], per_unit: int = 5) -> Image:
    """For each saliency unit, the photos that excite it most, lit where they do."""
    peaks = np.stack(
        [
            _saliency(model, read_image(photo)).max((1, 2))
            for photo in track(photos, "Exciting units")
        ]
    )
    tiles = []
    for unit, ranking in enumerate(np.argsort(-peaks, axis=0)[:per_unit].T):
        for rank, index in enumerate(ranking):
            image = read_image(photos[index])
            tiles.append(_spotlight(fitted(image, 150, 112), _saliency(model, image)[unit]))
            if rank == 0:
                draw_text(tiles[-1], f"unit {unit}", (0, 0), WHITE)
    return sheet(tiles, min(len(tiles), 2 * min(per_unit, len(photos))))


def _saliency(model: GazeModel, image: Image) -> Floats:
    return model.pathways(image, ANY_HEAD)[1]


def _bearing(product: Floats, heatmap: Floats) -> Floats:
    """How strongly each channel of the product rises with the heatmap."""
    if len(product) == 1:
        return np.ones(1, np.float32)
    wanted = cv2.resize(heatmap, product.shape[:0:-1], interpolation=cv2.INTER_AREA)
    return (product * (wanted - wanted.mean())).sum((1, 2)).clip(0)


def _spotlight(image: Image, values: Floats) -> Image:
    """The picture, dark where `values` are low."""
    scaled = (values - values.min()) / max(float(np.ptp(values)), 1e-9)
    light = cv2.resize(scaled, image.shape[1::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)
    return np.asarray(image * (0.12 + 0.88 * light[..., None]), np.uint8)
