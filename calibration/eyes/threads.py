"""Work on every core. OpenCV, MediaPipe, BLAS and LIBSVM all leave Python's lock free."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from models.common.terminal import track_long

T = TypeVar("T")
R = TypeVar("R")
WORKERS = min(cpu_count(), 4)  # each can hold 0.6 GB


def in_threads(work: Callable[[T], R], items: Sequence[T], description: str) -> Iterator[R]:
    """In order, with progress."""
    cv2.setNumThreads(1)
    pool = ThreadPoolExecutor(WORKERS)
    try:
        with threadpool_limits(1):
            yield from track_long(pool.map(work, items), description, len(items))
    finally:
        pool.shutdown(cancel_futures=True)
