"""The paper's SVM baseline: ImageNet features of scene and head, classified onto grids."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import softmax
from sklearn.linear_model import SGDClassifier

from models.common.boxes import Floats, as_boxes
from models.common.errors import GazelineError
from models.common.images import Image, resize
from models.common.terminal import track
from models.data.cases import GazeCase, by_picture, photo_of
from models.evaluation.baselines import POSITION_CELLS, estimates, position_cells
from models.grids import HEATMAP_SIDE, Grids
from models.inference.crops import head_crops
from models.inference.gaze import Estimates
from models.inference.heatmaps import likely_points
from models.networks.backbones import MobileNet

SIDE = 128
MARGIN_SHARPNESS = 5  # turns the classifiers' margins into shares of the heatmap


class Features:
    """MobileNetV4's last maps stand in for AlexNet's pool5."""

    def __init__(self, train: Sequence[GazeCase]) -> None:
        self.net = MobileNet(pretrained=True).eval()
        groups = by_picture(train)
        rows = np.vstack(
            [
                self._raw(photo_of(group[0]), as_boxes([case.head for case in group]))
                for group in track(groups, "SVM features")
            ]
        )
        self.mean = rows.mean(0)
        self.train = rows - self.mean
        self.targets = np.array([case.gaze.mean(0) for group in groups for case in group])

    def __call__(self, image: Image, heads: Floats) -> Floats:
        return np.asarray(self._raw(image, heads) - self.mean, np.float32)

    def _raw(self, image: Image, heads: Floats) -> Floats:
        pictures = np.vstack([resize(image, SIDE, SIDE)[None], head_crops(image, heads, SIDE)])
        with torch.no_grad():
            maps = torch.nn.functional.normalize(
                self.net(torch.from_numpy(pictures))[-1].flatten(1)
            )
        position = np.eye(POSITION_CELLS)[position_cells(heads)].reshape(len(heads), -1) / 4
        scene = maps[:1].expand(len(heads), -1)
        return np.hstack([scene.numpy(), maps[1:].numpy(), position]).astype(np.float32)


class GridSvm:
    """A linear one-against-the-rest SVM per grid."""

    def __init__(self, features: Features, grids: Grids) -> None:
        self.features, self.grids, self.spread = features, grids, grids.spread()
        classes = grids.classes(features.targets).T
        if min(len(set(cells)) for cells in classes) < 3:
            raise GazelineError("The SVM baseline needs targets in at least three grid cells.")
        self.classifiers = [
            SGDClassifier(alpha=1 / len(cells), class_weight="balanced", random_state=0).fit(
                features.train, cells
            )
            for cells in classes
        ]

    def __call__(self, image: Image, heads: Floats) -> Estimates:
        rows = self.features(image, heads)
        shares = np.zeros((len(heads), len(self.classifiers), self.grids.side**2), np.float32)
        for grid, classifier in enumerate(self.classifiers):
            margins = classifier.decision_function(rows)
            shares[:, grid, classifier.classes_] = softmax(MARGIN_SHARPNESS * margins, axis=1)
        heatmaps = (shares.reshape(len(heads), -1) @ self.spread).reshape(-1, *[HEATMAP_SIDE] * 2)
        return estimates(heatmaps, likely_points(heatmaps))
