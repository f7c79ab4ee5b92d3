"""Serving on a ZeroMQ socket: on this machine alone, unless the user has chosen otherwise."""

from pathlib import Path
from typing import Any, NamedTuple

import zmq

from models.common.errors import GazelineError
from realtime.address import DEFAULT_ADDRESS
from realtime.transport.wire import StreamError, is_local

LINGER_MS = 200  # for the last messages to leave; the default would block exit for ever


class Access(NamedTuple):
    keys: str | None = None  # a folder from `gazeline keys`
    is_open: bool = False  # whether other machines may connect with no key


def require_private(address: str, access: Access, option: str) -> None:
    """Pictures pass between machines only with keys; `--open` is not enough."""
    if "://" in address and not (is_local(address) or access.keys):
        raise GazelineError(
            f"Other machines could reach {address}, and {option} carries pictures. "
            "Use 127.0.0.1, or add --keys with a folder from `gazeline keys`."
        )


class Server:
    """A bound socket of that ZeroMQ `kind`, in a context of its own.

    `option` is the command-line option that errors name, and `options` are set on the socket. The
    attribute `address` has the port filled in.
    """

    def __init__(self, kind: int, address: str, option: str, access: Access, **options: int):
        if "://" in address and not (is_local(address) or any(access)):
            raise GazelineError(
                f"Other machines could reach {address}. Add --keys with a folder from "
                "`gazeline keys`, or --open to let in anyone."
            )
        self._context = zmq.Context()
        self._guard: Any = None
        self.socket: zmq.Socket = self._context.socket(kind)
        for name, value in {"linger": LINGER_MS, **options}.items():
            setattr(self.socket, name, value)
        try:
            if access.keys:
                self._admit_only(Path(access.keys))
            self.socket.bind(address.replace("tcp://localhost:", "tcp://127.0.0.1:"))
        except (zmq.ZMQError, StreamError) as error:
            self.close()
            raise GazelineError(_why_not(address, option, error)) from error
        self.address = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def close(self) -> None:
        self.socket.close()
        if self._guard:
            self._guard.stop()
        self._context.term()

    def _admit_only(self, folder: Path) -> None:
        from realtime.transport.guard import Guard
        from realtime.transport.keys import serve_with

        serve_with(self.socket, folder)
        if not any(folder.glob("allowed/*.key")):
            raise StreamError(f"No client is allowed yet: run `gazeline keys {folder} NAME`.")
        self._guard = Guard(self._context, folder / "allowed")


def _why_not(address: str, option: str, error: Exception) -> str:
    if not isinstance(error, zmq.ZMQError):
        return str(error)
    if error.errno == zmq.EADDRINUSE:
        return (
            f"{address} is in use, perhaps by another Gazeline. "
            f"Stop that program, or choose another port with {option}."
        )
    return (
        f"Cannot open {address} ({zmq.strerror(error.errno or 0)}). "
        f"{option} takes an address of this machine, such as {DEFAULT_ADDRESS}."
    )
