"""Binding a ZeroMQ socket, with errors that name the remedy."""

import errno
import logging

import zmq

from models.errors import GazelineError
from realtime.wire import DEFAULT_ADDRESS, LOCAL

log = logging.getLogger(__name__)


def bind(socket: zmq.Socket, address: str, option: str, exposure: str) -> str:
    """Return the address with its port filled in. If it cannot be had, close the socket."""
    try:
        socket.bind(address.replace("tcp://localhost:", "tcp://127.0.0.1:"))
    except zmq.ZMQError as error:
        socket.close(0)
        if error.errno == errno.EADDRINUSE:
            raise GazelineError(
                f"{address} is in use, perhaps by another Gazeline. "
                f"Stop that program, or choose another port with {option}."
            ) from error
        raise GazelineError(
            f"Cannot open {address} ({zmq.strerror(error.errno or 0)}). "
            f"{option} takes an address of this machine, such as {DEFAULT_ADDRESS}."
        ) from error
    bound = socket.getsockopt_string(zmq.LAST_ENDPOINT)
    if not bound.startswith(LOCAL):
        log.warning("Anyone who can reach %s can %s.", bound, exposure)
    return bound
