"""Admitting only the clients whose keys are allowed."""

import asyncio
import threading
from contextlib import closing
from pathlib import Path

import zmq
from zmq.auth import Authenticator


class Guard:
    """Answers the context's requests for authentication, in a thread of its own.

    pyzmq's `ThreadAuthenticator` waits in asyncio's default loop, which on Windows cannot watch a
    socket. This one waits in ZeroMQ.
    """

    def __init__(self, context: zmq.Context, allowed: Path) -> None:
        self._authenticator, self._stopping = Authenticator(context), threading.Event()
        self._authenticator.start()
        self._authenticator.configure_curve(location=allowed)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._authenticator.stop()

    def _serve(self) -> None:
        socket = self._authenticator.zap_socket
        with closing(asyncio.SelectorEventLoop()) as loop:
            while not self._stopping.is_set():
                if socket.poll(100):
                    request = socket.recv_multipart()
                    loop.run_until_complete(self._authenticator.handle_zap_message(request))
