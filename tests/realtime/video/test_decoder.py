"""Videos come out as players show them."""

from itertools import product

import av
import numpy as np
import pytest
from av.video.reformatter import ColorTrc

from realtime.video.decoder import Video


def write(path, frame, prepare):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", rate=25, width=frame.width, height=frame.height)
        prepare(stream)
        file.mux(stream.encode(frame) + stream.encode())
    return str(path)


@pytest.mark.parametrize(("degrees", "mirrored"), list(product([0, 90, 180, -90], [False, True])))
def test_every_turn_and_flip_of_the_display_matrix_is_applied(tmp_path, degrees, mirrored):
    image = np.zeros((32, 64, 3), np.uint8)
    image[:16, :16] = 255
    stored = av.VideoFrame.from_ndarray(image, "bgr24")
    path = write(
        tmp_path / "a.mp4", stored, lambda s: s.set_display_rotation(degrees, hflip=mirrored)
    )
    (frame,), shown = Video(path), np.rot90(image, degrees // 90)[:, :: -1 if mirrored else 1]
    assert frame.size == shown.shape[1::-1] and np.array_equal(frame.image > 127, shown > 127)


# BT.2408's signal levels for an 18% grey card, which is 26 cd/m² where white is 203.
@pytest.mark.parametrize(
    ("transfer", "white"), [(ColorTrc.SMPTE2084, 0.58), (ColorTrc.ARIB_STD_B67, 0.75)]
)
def test_hdr_white_is_white_and_grey_is_grey(tmp_path, transfer, white):
    planes = np.full((48, 32), 128, np.uint8)
    planes[:16], planes[16:32] = (round(16 + 219 * level) for level in (white, 0.38))
    stored = av.VideoFrame.from_ndarray(planes, "yuv420p")
    path = write(tmp_path / "a.mp4", stored, lambda s: setattr(s.cctx, "color_trc", transfer))
    (frame,) = Video(path)
    assert frame.image[0].min() > 230
    assert frame.image[-1] == pytest.approx(255 * (26 / 203) ** (1 / 2.4), abs=6)
