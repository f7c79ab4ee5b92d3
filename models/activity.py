"""Announcing slow steps, such as an engine build, so that nobody takes one for a hang."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

# Each is called with a step's description as it begins, and with None as it ends. Steps do not
# nest. A description holds no path or address, so it is safe to publish.
listeners: list[Callable[[str | None], None]] = []


@contextmanager
def busy(description: str) -> Iterator[None]:
    log.info("%s", description)
    _tell(description)
    try:
        yield
    finally:
        _tell(None)


def _tell(description: str | None) -> None:
    for listener in listeners:
        listener(description)
