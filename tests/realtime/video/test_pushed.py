"""Pushed frames, transforms, snapshots and the source's own clock."""

import subprocess
import sys
import time
from contextlib import closing
from itertools import islice

import cv2
import msgpack
import numpy as np
import pytest
import zmq
from helpers import http_files, tcp_server
from hypothesis import given
from hypothesis import strategies as st

from models import GazelineError
from realtime.address import kind_of, printable
from realtime.client import FrameSender, StreamError
from realtime.clock import SourceClock
from realtime.people.orientation import SidewaysCheck
from realtime.settings import load_settings
from realtime.transport import keys
from realtime.types import Frame
from realtime.video import decoder, network
from realtime.video.pushed import unpacked
from realtime.video.sources import open_source
from realtime.video.transform import Transform

PICTURE = np.full((48, 64, 3), (200, 100, 0), np.uint8)
JPEG = cv2.imencode(".jpg", PICTURE)[1].tobytes()
RAW = {"encoding": "bgr8", "size": [64, 48], "data": PICTURE.tobytes()}
# The same file with a header that says 30,000 x 30,000.
HUGE_JPEG = JPEG.replace(bytes([8, 0, 48, 0, 64]), bytes([8]) + (30000).to_bytes(2) * 2)


@pytest.fixture
def source():
    with closing(open_source("tcp://127.0.0.1:*")) as opened:
        yield opened


def test_arrays_and_jpeg_arrive_with_their_times_unchanged(source):
    frames = iter(source)
    with FrameSender(source.address) as sender:
        for image in (PICTURE, JPEG, cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA), PICTURE[:, ::-1]):
            sender.send(image, 1_700_000_000.123456)
            frame = next(frames)
            assert frame.image == pytest.approx(PICTURE.astype(int), abs=3)
            assert frame.source_time_s == 1_700_000_000.123456
        sender.send(PICTURE[..., 0])
        assert (frame := next(frames)).source_time_s is None and (frame.image == 200).all()


def test_the_newest_frame_wins_and_a_sender_never_waits(address):
    with FrameSender(address) as sender:
        for number in range(2000):
            sender.send(PICTURE, number)
        with closing(open_source(address)) as source:
            assert next(iter(source)).source_time_s == 1999


def test_a_frame_that_is_sent_just_before_its_program_ends_arrives(source):
    program = f"import numpy, realtime.client as c; s = c.FrameSender({source.address!r})\n"
    program += "s.send(numpy.zeros((720, 1280, 3), 'u1'), 5)"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert source._server.socket.poll(5000) and next(iter(source)).source_time_s == 5


BAD = [
    ([b"\xc1"], "one msgpack map"),
    ([msgpack.packb(RAW), b"more"], "one part"),
    ([msgpack.packb([RAW])], "one msgpack map"),
    (RAW | {"size": [64, 47]}, "9216 bytes"),
    (RAW | {"size": None}, "needs its size"),
    (RAW | {"size": [-64, -48]}, "greater than 0"),
    (RAW | {"size": [2**40, 2**40]}, "the limit"),
    (RAW | {"encoding": "yuyv"}, "jpeg or one of"),
    (RAW | {"time": 1.7e12}, "milliseconds"),
    (RAW | {"time": float("nan")}, "finite"),
    (RAW | {"tme": 1.0}, "did you mean time"),
    ({"encoding": "jpeg", "data": JPEG[:-40]}, "whole JPEG"),
    ({"encoding": "jpeg", "data": HUGE_JPEG}, "usual size"),
]


def parts_of(message):
    return [msgpack.packb(message)] if isinstance(message, dict) else message


@pytest.mark.parametrize(("message", "cause"), BAD, ids=range(len(BAD)))
def test_a_bad_message_is_refused_with_its_cause(message, cause):
    with pytest.raises(GazelineError, match=cause):
        unpacked(parts_of(message))


@given(st.integers(0, len(JPEG) - 1), st.binary(min_size=1, max_size=4))
def test_a_damaged_message_is_a_picture_or_is_refused(place, noise):
    body = msgpack.packb({"encoding": "jpeg", "data": JPEG})
    try:
        assert unpacked([body[:place] + noise + body[place + len(noise) :]]).image.ndim == 3
    except GazelineError as error:
        assert str(error)


def test_frames_go_on_after_bad_and_oversized_messages(source, caplog):
    with zmq.Context() as context:
        with context.socket(zmq.PUSH) as socket:
            socket.linger = 2000
            socket.connect(source.address)
            socket.send(bytes(70 << 20))
        with context.socket(zmq.PUSH) as socket:
            socket.connect(source.address)
            for message, _ in [*BAD, (RAW | {"encoding": "rgb8"}, "")]:
                socket.send_multipart(parts_of(message))
            assert next(iter(source)).image[0, 0].tolist() == [0, 100, 200]
    assert caplog.text.count("was refused") == 1


def test_a_sender_refuses_what_the_app_would(address):
    with FrameSender(address) as sender:
        for image, time_s in (
            (PICTURE / 255, 0),
            (None, 0),
            (b"GIF", 0),
            (PICTURE, time.time_ns()),
        ):
            with pytest.raises(ValueError, match="must be"):
                sender.send(image, time_s)


def test_pictures_cross_machines_only_with_keys(tmp_path):
    with pytest.raises(GazelineError, match="--keys"):
        open_source("tcp://0.0.0.0:*")
    keys.make_server(tmp_path)
    allowed = keys.make_client(tmp_path, "robot")
    with (
        closing(open_source("tcp://127.0.0.1:*", keys=str(tmp_path))) as source,
        FrameSender(source.address) as stranger,
        FrameSender(source.address, keys=allowed) as robot,
    ):
        with pytest.raises(StreamError, match="only with keys"):
            FrameSender(source.address.replace("127.0.0.1", "0.0.0.0"))
        stranger.send(PICTURE, 1)
        assert not source._server.socket.poll(300)
        robot.send(PICTURE, 2)
        assert next(iter(source)).source_time_s == 2


def test_time_goes_by_the_sources_clock_but_never_back_and_a_stall_counts():
    clock = SourceClock()
    frames = [
        (10, 500),
        (10.01, 500.04),
        (10.5, 500.08),
        (10.6, 3),
        (10.7, None),
        (10.8, 4),
        (30.8, 4.1),
    ]
    steps = np.diff([clock.update(*frame) for frame in frames])
    assert steps == pytest.approx([0.04, 0.04, 0.1, 0.1, 0.1, 20])


@given(st.sampled_from([0, 90, 180, 270]), st.booleans(), st.floats(0, 0.9), st.floats(0.02, 0.1))
def test_a_picture_is_turned_clockwise_then_mirrored_then_cropped(rotate, mirror, left, width):
    image = np.arange(20 * 30 * 3, dtype=np.uint8).reshape(20, 30, 3)
    expected = np.rot90(image, -rotate // 90)[:, :: -1 if mirror else 1]
    assert np.array_equal(Transform(rotate, mirror).image(image), expected)
    half = Transform(rotate, mirror, (0.5, 0, 1, 0.5)).image(image)
    assert np.array_equal(half, expected[: len(expected) // 2, expected.shape[1] // 2 :])
    frame = Transform(rotate, mirror, (left, 0, left + width, 1)).frame(Frame(image))
    assert frame.image.size and frame.size == frame.image.shape[1::-1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rotate": 45}, "90, 180 or 270"),
        ({"crop": "0,0,640,480"}, "divide pixels"),
        ({"crop": "0,5;0;1;1"}, "four numbers"),
        ({"crop": [0.5, 0, 0.2, 1]}, "more than X1"),
        ({"mirror": True, "eye_model": "a.json"}, "leave out rotate"),
    ],
)
def test_a_transform_that_cannot_be_is_refused(options, cause):
    with pytest.raises(GazelineError, match=cause):
        load_settings(**options)


@pytest.mark.parametrize(("rotate", "mirror"), [(0, False), (90, False), (180, True), (270, True)])
def test_the_hint_names_the_turn_that_makes_a_picture_upright(follower, scene, rotate, mirror):
    settings = load_settings(rotate=rotate, mirror=mirror)
    seen = Transform.of(settings).image(np.ascontiguousarray(np.rot90(scene)))
    check = SidewaysCheck(follower.detector, settings)
    first, second = (check.update(seen, time_s) for time_s in (0, 9))
    assert second is None and (first is None if rotate == 90 else first.endswith("--rotate 90."))


def test_a_snapshot_address_is_polled():
    files = {"/now.jpg": JPEG}
    with http_files(files) as site, closing(open_source(f" {site}/now.jpg")) as source:
        frames = iter(source)
        assert source.is_live and [f.media_time_s for f in islice(frames, 2)] == [None] * 2
        files["/now.jpg"] = cv2.imencode(".jpg", 0 * PICTURE)[1].tobytes()
        assert next(frames).image.max() < 5


def test_a_silent_rtsp_server_is_a_time_out(monkeypatch):
    for module in (decoder, network):
        monkeypatch.setattr(module, "NETWORK_TIMEOUT_S", 0.3)
    with (
        tcp_server(lambda connection: connection.rfile.read()) as host,
        pytest.raises(GazelineError, match=r"timed out, with no answer in 0\.3 s"),
    ):
        open_source(f"rtsp://{host}/live")


@pytest.mark.parametrize(
    "form",
    [
        "rtsp:/a:secret@{}",
        "a:secret@{}/live",
        " http://a:secret@{}",
        "rstp:/a:secret@{}",
        "rtsp//a:secret@{}",
        "{}/live?key=secret",
        "tcp://a:secret@{}",
    ],
)
def test_a_mistyped_address_never_shows_its_password(form):
    with http_files({}) as site, pytest.raises(GazelineError) as error:
        open_source(source := form.format(site.removeprefix("http://")))
    assert "secret" not in f"{error.value} {printable(source)}"


def test_a_file_with_an_odd_name_is_still_a_file(tmp_path):
    (odd := tmp_path / "10:30 @home.mp4").touch()
    assert kind_of(str(odd)) == kind_of(r"C:\clips\ann@home.mp4") == "file"
