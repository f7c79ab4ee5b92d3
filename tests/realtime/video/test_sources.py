from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from helpers import http_files, mjpeg_camera, rtsp_camera, write_video

from models import GazelineError
from realtime.address import printable, public_name
from realtime.live.ring import SLOTS, Ring
from realtime.video.sources import open_source

CORNER = np.zeros((48, 64, 3), np.uint8)
CORNER[:24, :32, 2] = 255  # red at the top left


def read(source, limit=None):
    with closing(open_source(str(source))) as opened:
        return list(islice(opened, limit))


def is_red(pixel):
    return np.abs(pixel - np.array([0, 0, 255])).max() < 30


def test_variable_rate_video_keeps_its_timestamps(tmp_path):
    path = write_video(tmp_path / "é: a b.mkv", [CORNER] * 4, [500, 540, 800, 820])
    assert [p.media_time_s for p in read(path)] == pytest.approx([0, 0.04, 0.3, 0.32])


@pytest.mark.parametrize(
    ("degrees", "shape", "red"),
    [(0, (48, 64), (2, 2)), (-90, (64, 48), (2, -2)), (90, (64, 48), (-2, 2))],
)
def test_phone_video_is_turned_upright(tmp_path, degrees, shape, red):
    (picture,) = read(write_video(tmp_path / "a.mp4", [CORNER], rotation=degrees))
    assert picture.image.shape[:2] == shape and is_red(picture.image[red])


def test_a_truncated_video_gives_the_frames_that_it_has(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (20, 48, 64, 3), np.uint8)
    path = write_video(tmp_path / "a.mkv", list(noise))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 <= len(read(path)) < 20


@pytest.mark.parametrize("name", ["a.mp4", "a.txt", "a.jpg"])
@pytest.mark.parametrize("content", [b"", b"Not a video.\n" * 200])
def test_an_unreadable_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GazelineError, match=name):
        read(tmp_path / name)


def test_network_cameras_are_live():
    with mjpeg_camera({"image": CORNER}) as http, rtsp_camera([CORNER] * 100) as rtsp:
        for address in (http, rtsp):
            pictures = read(address, 3)
            assert [p.media_time_s for p in pictures] == [None] * 3
            assert is_red(pictures[-1].image[2, 2])


def test_a_file_on_the_web_is_a_recording(tmp_path):
    clip = write_video(tmp_path / "a.mkv", [CORNER] * 3).read_bytes()
    with http_files({"/a.mkv": clip}) as site:
        assert [p.media_time_s for p in read(f"{site}/a.mkv")] == pytest.approx([0, 0.04, 0.08])


def test_an_error_does_not_show_the_password():
    with http_files({}) as site, pytest.raises(GazelineError, match="404") as error:
        read(site.replace("//", "//ann:secret@") + "/live?key=secret")
    assert "secret" not in str(error.value) and site in str(error.value)


@pytest.mark.parametrize(
    "address", ["rtsp://a:se/cret@cam/1", "rtsp://a:se?cret@cam", "http://cam/?u=a@b&key=cret"]
)
def test_odd_passwords_are_hidden_too(address):
    assert "cret" not in printable(address)


def test_a_sources_public_name_holds_no_path_or_password():
    sources = ["0", "/dev/video2", "/dev/v4l/by-id/serial", "Ann aged 3.mp4", "rtsp://a:b@c"]
    assert list(map(public_name, sources)) == ["cam0", "cam2", "cam", "file", "stream"]


def test_the_ring_never_returns_another_frame():
    ring = Ring(48 * 64)
    try:
        assert ring.read(0, CORNER.shape) is None
        for frame in range(SLOTS + 1):
            ring.write(frame, CORNER // (frame + 1))
        assert ring.read(0, CORNER.shape) is None
        assert (ring.read(1, CORNER.shape) == CORNER // 2).all()
    finally:
        ring.destroy()
