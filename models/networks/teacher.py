"""The teacher: a gaze network too large to ship, which also gives `models.cues`."""

import re

from torch import Tensor, nn

from models.cues import CUES
from models.design import Design
from models.networks.direction import scaled_cues
from models.networks.gaze import GazeNet
from models.networks.pathways import GazePathway, Saliency, TeacherHead, TeacherScene

FACE_TOKENS = [0, 6, 7, 10, 11]  # the class token, and the middle four of the 4 x 4
PACE, PACE_PER_BLOCK, LAST_BLOCK = 0.05, 0.85, 11


class TeacherNet(GazeNet):
    """Both pathways on DINOv2-base, fine-tuned."""

    def __init__(self, pretrained: bool = False) -> None:
        parts = Saliency(TeacherScene(pretrained)), GazePathway(TeacherHead(pretrained))
        super().__init__(Design(), parts=parts)
        inputs = len(FACE_TOKENS) * TeacherHead.channels
        self.read = nn.Sequential(
            nn.Flatten(), nn.Dropout(0.1), nn.Linear(inputs, 256), nn.GELU(), nn.Linear(256, CUES)
        )

    def cues(self, head_features: Tensor) -> Tensor:
        return scaled_cues(self.read(head_features[:, FACE_TOKENS]))


def pace(name: str) -> float:
    """Layer-wise learning rate decay: new layers learn fastest, and early blocks most slowly."""
    block = re.search(r"\.blocks\.(\d+)\.", name)
    return PACE * PACE_PER_BLOCK ** (LAST_BLOCK - int(block[1])) if block else 1.0
