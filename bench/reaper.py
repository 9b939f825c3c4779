"""Runs a command, and writes down what it and all its descendants used: `reaper.py FILE COMMAND...`.

A process's usage goes to whoever waits for it, and so up the tree. An orphan's would go to init, so this
process adopts the orphans. It is small because a child's peak memory starts at its parent's.
"""

import ctypes
import json
import os
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def main(file: str, *command: str) -> None:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("this system doesn't let a process adopt orphans")
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ)
    while (ended := os.wait())[0] != child:
        pass
    wall = time.perf_counter() - start
    with suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    usage = {"cpu": used.ru_utime + used.ru_stime, "wall": wall, "peak": used.ru_maxrss * 1024 / 1e6}
    Path(file).write_text(json.dumps([os.waitstatus_to_exitcode(ended[1]), usage]))


if __name__ == "__main__":
    main(*sys.argv[1:])
