"""Running a gaze model: a picture and head boxes in, a heatmap per head out.

Gazeline's own graphs take `scene` [m, side, side, 3] as BGR bytes, and `kept` [k, channels, ...],
the cached scene features of further pictures. For each of n heads they take `crops` [n, side, side,
3], `heads` [n, 4] in fractions, `aspect` [n], its picture's width over height, and `owners` [n],
its batch index among the m + k scenes. They give `heatmap` [n, rows, columns], `in_frame` [n], and
the two pathways' maps, `mask` [n, channels, ...] and `saliency` [m, channels, ...]. Other contracts
are in `models.inference.adapters`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from models.catalogue import Device, find_model
from models.common.boxes import Floats, as_boxes
from models.common.errors import GazelineError
from models.common.images import Image, resize
from models.design import Design
from models.inference.adapters.gazelle import Gazelle
from models.inference.contracts import GazeContract, Inputs, ParityCheck, Results, sample_photos
from models.inference.crops import head_crops
from models.inference.heatmaps import likely_points
from models.inference.mirror import mirror_boxes, mirror_image
from models.inference.session import Session, wants_gpu

HEADS_PER_RUN = 32
GPU_BATCHES = (1, 2, 4, 8)  # each has an engine of its own
# The heads in the sample photos, then boxes elsewhere. No edge is near the middle of a patch,
# where half precision could round it the other way.
SAMPLE_HEADS = as_boxes(
    [(0.3, 0.05, 0.6, 0.4), (0.3, 0.15, 0.55, 0.5), (0.7, 0.6, 0.85, 0.8), (0, 0.55, 0.2, 0.9)]
)


class Estimates(NamedTuple):
    heatmaps: Floats  # [n, rows, columns], each summing to 1
    in_frame: Floats  # [n]
    points: Floats  # [n, 2]


class GazeInput(NamedTuple):
    """One picture of a batch."""

    image: Image
    heads: Floats
    mirrored: bool = False  # whether the network sees its mirror image
    # From an earlier `GazeOutput` with the same `mirrored`. The scene pathway is then skipped.
    scene_features: Floats | None = None


class GazeOutput(NamedTuple):
    heatmaps: Floats
    in_frame: Floats
    scene_features: Floats | None = None  # for the caller to cache; None if they cannot be reused


class Estimator(Protocol):
    def __call__(self, image: Image, heads: Floats) -> tuple[Floats, ...]:
        """Its first three values are those of `Estimates`."""


class GazeModel:
    def __init__(self, model: str | Path = "builtin", device: Device = "auto", threads: int = 0):
        wants_gpu(device)  # so that a device that is lacking is named before any download
        file = find_model("gaze", model, export_published)
        self.session = Session(file, None, device, threads, _parity_check)
        self._contract = contract_of(self.session, threads)
        design = self.session.info.get("design")
        self.design = Design(**design) if design else None  # None for a published model
        self._per_run = self._contract.most_heads
        if self.session.device != "cpu":
            self._per_run = min(self._per_run, GPU_BATCHES[-1])

    def __call__(self, image: Image, heads: Floats) -> Estimates:
        heatmaps, in_frame = self.heatmaps(image, heads)
        return Estimates(heatmaps, in_frame, likely_points(heatmaps))

    def heatmaps(self, image: Image, heads: Floats) -> tuple[Floats, Floats]:
        """Each head's heatmap, and the probability that its target is in the picture."""
        return _probabilities(self._run(self._contract.outputs, image, heads))

    def both_ways(self, image: Image, heads: Floats) -> tuple[Floats, Floats]:
        """The mean of `heatmaps` for the picture as it is and mirrored."""
        plain = self.heatmaps(image, heads)
        heatmaps, in_frame = self.heatmaps(mirror_image(image), mirror_boxes(heads))
        return (plain[0] + heatmaps[..., ::-1]) / 2, (plain[1] + in_frame) / 2

    def heatmaps_of_many(self, pictures: Sequence[GazeInput]) -> list[GazeOutput]:
        """`heatmaps` for each picture. On a CPU, Gazeline's own models take all in one batch."""
        shown = [
            p._replace(image=mirror_image(p.image), heads=mirror_boxes(p.heads))
            if p.mirrored
            else p
            for p in pictures
        ]
        return [
            output._replace(heatmaps=output.heatmaps[..., ::-1]) if picture.mirrored else output
            for picture, output in zip(pictures, self._batch(shown), strict=True)
        ]

    def _batch(self, pictures: Sequence[GazeInput]) -> list[GazeOutput]:
        contract = self._contract
        if not (pictures and isinstance(contract, OwnGaze) and self.session.device == "cpu"):
            return [GazeOutput(*self.heatmaps(p.image, p.heads)) for p in pictures]
        outputs = [*contract.outputs, "saliency"]
        *results, saliency = self.session.run(outputs, contract.batch(pictures))
        fresh = iter(saliency)
        features = [next(fresh) if p.scene_features is None else p.scene_features for p in pictures]
        ends = np.cumsum([len(picture.heads) for picture in pictures])[:-1]
        heatmaps, in_frame = (np.split(values, ends) for values in _probabilities(results))
        return list(map(GazeOutput, heatmaps, in_frame, features))

    def pathways(self, image: Image, heads: Floats) -> tuple[Floats, Floats]:
        """Each head's gaze mask, [n, channels, rows, columns], and the scene's saliency."""
        if not isinstance(self._contract, OwnGaze):
            raise GazelineError(
                f"{self.session.model.name} has no gaze mask or saliency to show: "
                "only Gazeline's own models do."
            )
        masks, saliency = self._run(["mask", "saliency"], image, heads)
        return masks, saliency[0]

    def _run(self, outputs: list[str], image: Image, heads: Floats) -> list[Floats]:
        shared, results = self._contract.scene(image), []
        for chunk in np.split(heads, range(self._per_run, len(heads), self._per_run)):
            found = self.session.run(outputs, shared | self._contract.people(image, chunk))
            results.append([values[: len(chunk)] for values in found])
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]


class OwnGaze:
    def __init__(self, session: Session) -> None:
        self.outputs = ["heatmap", "in_frame"]
        self.most_heads = HEADS_PER_RUN
        self._scene_side, self._crop_side = session.info["scene_side"], session.info["crop_side"]
        # Stands in when no features are cached, as a GPU's buffers cannot be empty.
        self._blank = np.zeros([size or 1 for size in session.shapes["kept"][1:]], np.float32)

    def scene(self, image: Image) -> Inputs:
        return self._scenes([image], [])

    def people(self, image: Image, heads: Floats, batch_index: int = 0) -> Inputs:
        return {
            "crops": head_crops(image, heads, self._crop_side),
            "heads": heads,
            "aspect": np.full(len(heads), image.shape[1] / image.shape[0], np.float32),
            "owners": np.full(len(heads), batch_index, np.int64),
        }

    def batch(self, pictures: Sequence[GazeInput]) -> Inputs:
        """The graph numbers the pictures that it encodes first, and the cached ones after them."""
        is_cached = [picture.scene_features is not None for picture in pictures]
        indices = np.argsort(is_cached, kind="stable").argsort().tolist()
        parts = [self.people(p.image, p.heads, i) for p, i in zip(pictures, indices, strict=True)]
        scenes = self._scenes(
            [p.image for p in pictures if p.scene_features is None],
            [p.scene_features for p in pictures if p.scene_features is not None],
        )
        return scenes | {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _scenes(self, images: Sequence[Image], cached: Sequence[Floats]) -> Inputs:
        side = self._scene_side
        small = np.array([resize(image, side, side) for image in images], np.uint8)
        return {
            "scene": small.reshape(-1, side, side, 3),
            "kept": np.stack(cached or [self._blank]),
        }


def contract_of(session: Session, threads: int = 0) -> GazeContract:
    if session.info.get("kind") == "gaze":
        return OwnGaze(session)
    if Gazelle.suits(session):
        return Gazelle(session)
    from models.inference.adapters import page  # here, as Pillow is slow to import

    if session.info.get("kind") == page.KIND:
        return page.Page(threads)
    raise session.refusal("gaze")


def export_published(weights: Path, path: Path) -> None:
    """Write PaGE's published `weights` as the ONNX file `path`. It alone here imports torch."""
    from models.inference.adapters.page_export import export_page
    from models.inference.adapters.page_weights import load_page

    export_page(load_page(weights), path)


def _probabilities(results: Results) -> tuple[Floats, Floats]:
    """A model that cannot tell whether a target is in the picture is taken to say that it is."""
    heatmaps = np.maximum(results[0], 1e-20)
    in_frame = results[1] if len(results) > 1 else np.ones(len(heatmaps), np.float32)
    return heatmaps / heatmaps.sum((1, 2), keepdims=True), in_frame


def _parity_check(session: Session) -> ParityCheck:
    contract, photos = contract_of(session), sample_photos()
    trials = {}
    for count in GPU_BATCHES:
        heads = np.resize(SAMPLE_HEADS, (min(count, contract.most_heads), 4))
        trial = [contract.scene(photo) | contract.people(photo, heads) for photo in photos]
        trials[tuple(value.shape for value in trial[0].values())] = trial  # some take one shape
    return ParityCheck(contract.outputs, list(trials.values()), _difference)


def _difference(inputs: Inputs, expected: Results, found: Results) -> float:
    """The most probability that has moved, within a heatmap or into the frame."""
    heatmaps, in_frame = map(np.subtract, _probabilities(expected), _probabilities(found))
    return float(max(np.abs(heatmaps).sum((1, 2)).max() / 2, np.abs(in_frame).max()))
