"""What flows between the parts of `realtime`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Frame(NamedTuple):
    """One picture from a source."""

    image: NDArray[np.uint8]  # BGR, upright
    media_time_s: float | None = None  # in a recording: when it is shown, from the start
    duration_s: float = 0.0  # in a recording: for how long
    full_size: tuple[int, int] | None = None  # width and height, if `image` was scaled down

    @property
    def size(self) -> tuple[int, int]:
        return self.full_size or (self.image.shape[1], self.image.shape[0])
