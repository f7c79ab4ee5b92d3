"""CURVE keys, in ZeroMQ's own certificate files. The client imports this, so it needs only pyzmq.

A server's folder has `server.key_secret`, and `allowed/NAME.key` for each client that it admits.
A client's folder has `client.key_secret` and `server.key`.
"""

import shutil
from pathlib import Path

import zmq
from zmq import auth

from realtime.transport.wire import StreamError


def make_server(folder: Path) -> None:
    if not (folder / "server.key_secret").exists():
        (folder / "allowed").mkdir(parents=True, exist_ok=True)
        _create(folder, "server")


def make_client(folder: Path, name: str) -> Path:
    """Admit a new client, and return the folder to move to its machine."""
    own, allowed = folder / f"for-{name}", folder / "allowed" / f"{name}.key"
    if not name.replace("-", "_").isidentifier():
        raise StreamError(f"{name!r} cannot name a client: use letters, then also digits, - and _.")
    if own.exists() or allowed.exists():
        raise StreamError(f"The client {name} has a key in {folder} already.")
    own.mkdir()
    _create(own, "client")
    shutil.copy(folder / "server.key", own)
    shutil.move(own / "client.key", allowed)
    return own


def serve_with(socket: zmq.Socket, folder: Path) -> None:
    """Encrypts. Only an authenticator on the socket's context keeps strangers out."""
    socket.curve_publickey, socket.curve_secretkey = _pair(folder / "server.key_secret")
    socket.curve_server = True


def connect_with(socket: zmq.Socket, folder: Path) -> None:
    socket.curve_publickey, socket.curve_secretkey = _pair(folder / "client.key_secret")
    socket.curve_serverkey = _pair(folder / "server.key")[0]


def _create(folder: Path, name: str) -> None:
    (folder / f"{name}.key_secret").touch(0o600)  # before it holds the secret
    auth.create_certificates(folder, name)


def _pair(path: Path) -> tuple[bytes, bytes]:
    try:
        public, secret = auth.load_certificate(path)
        keys = public, (secret or b"") if path.suffix == ".key_secret" else public
        if any(len(key) != 40 for key in keys):
            raise ValueError
    except (OSError, ValueError) as error:
        raise StreamError(f"{path} is missing or is not a key from `gazeline keys`.") from error
    return keys
