"""Ends a hung process so that it says where it was, and words how a process has ended."""

import signal
import time
from contextlib import suppress


def ask_for_stacks(pid: int) -> None:
    """A worker answers SIGTERM with its stack, and so does a launcher that it has started."""
    import psutil  # here, since every plan imports this file twice

    with suppress(psutil.Error):
        worker = psutil.Process(pid)
        for process in (worker, *worker.children()[:1]):
            process.terminate()
            deadline = time.monotonic() + 1
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.01)


def ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"was killed by {name} ({signal.strsignal(-status)})"
