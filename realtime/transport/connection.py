"""A client's end of a socket. The client imports this, so it needs only pyzmq."""

from collections.abc import Sequence
from pathlib import Path

import zmq

from realtime.address import DEFAULT_ADDRESS
from realtime.transport.wire import StreamError

Keys = str | Path | None  # a client's folder from `gazeline keys`


def connect(
    address: str,
    topics: Sequence[str],
    keys: Keys,
    kind: int = zmq.SUB,
    context: zmq.Context | None = None,
    **options: int,
) -> zmq.Socket:
    """A socket of that ZeroMQ `kind` with those `options`, for the caller to close."""
    socket: zmq.Socket = (context or zmq.Context.instance()).socket(kind)
    try:
        for name, value in {"linger": 0, **options}.items():
            setattr(socket, name, value)
        if keys:
            from realtime.transport.keys import connect_with

            connect_with(socket, Path(keys))
        for topic in topics:
            socket.subscribe(topic)
        socket.connect(address)
    except (zmq.ZMQError, StreamError) as error:
        socket.close()
        if isinstance(error, StreamError):
            raise
        raise StreamError(f"{address} is not an address like {DEFAULT_ADDRESS}.") from error
    return socket
