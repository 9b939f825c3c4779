"""Calls a function away from a worker's main thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def in_new_thread(function: Callable[..., object], *arguments: object) -> None:
    """Call a function in a thread of its own, so that a library's thread-local state starts afresh."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(function, *arguments).result()
