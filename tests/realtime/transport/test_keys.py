"""Serving other machines: only with keys, or by an explicit choice."""

import shutil
from contextlib import ExitStack

import pytest
from helpers import PATIENCE_S, command

from models import GazelineError
from realtime.client import Control, subscribe
from realtime.live.broadcast import Broadcast
from realtime.settings import load_settings
from realtime.transport.publisher import Publisher


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "eth0", "127.example.org"])
def test_an_address_beyond_loopback_is_refused_before_it_is_bound(host):
    with pytest.raises(GazelineError, match=r"Add --keys .* or --open"):
        Publisher(f"tcp://{host}:5556", "cam0")


def test_only_a_client_with_an_allowed_key_receives(start_app, address, tmp_path):
    keys = tmp_path / "keys"
    made = command("realtime", "keys", keys, "robot", "former").stdout.split()
    assert made == [str(keys / "for-robot"), str(keys / "for-former")]
    assert all(path.stat().st_mode & 0o077 == 0 for path in keys.rglob("*.key_secret"))
    assert "already" in command("realtime", "keys", keys, "robot").stderr
    assert "cannot name" in command("realtime", "keys", keys, "../x").stderr
    (keys / "allowed" / "former.key").unlink()
    robot = shutil.move(made[0], tmp_path)
    app = start_app("--source", "demo", "--loop", "--keys", keys)
    assert next(subscribe(address, keys=robot, timeout_s=PATIENCE_S)).source == "demo"
    Control(address, keys=robot, timeout_s=PATIENCE_S).mark("hello")
    for stranger in (None, made[1]):
        with pytest.raises(TimeoutError, match="is yours allowed"):
            next(subscribe(address, keys=stranger, timeout_s=1.5))
    assert not app.socket.poll(0)
    app.process.terminate()
    assert app.finish()[0] == 0


def test_open_is_not_enough_to_publish_pictures():
    settings = load_settings(bind="tcp://0.0.0.0:5556", open=True, publish_frames=True)
    with ExitStack() as stack, pytest.raises(GazelineError, match="carries pictures"):
        Broadcast(settings, stack)
