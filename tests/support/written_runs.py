"""Made-up results files, for the tests of reports."""

import json
from dataclasses import asdict

import numpy as np

from opmatrix.oracle.projection import picture_of

HOSTILE = "</script><img src=x onerror=alert(1)><!--\"'&amp;{{7*7}}\u2028\udc80\0#%+=end"
SHOWN = HOSTILE.replace("\udc80", r"\udc80").replace("\0", r"\x00")


def case(name, outcome="passed", op="conv2d", target="llvm", dtype="float32", **fields):
    executed = outcome in {"passed", "failed", "known_failure"}
    record = {
        "type": "case",
        "id": name,
        "op": op,
        "params": {"dtype": dtype, "name": name},
        "target": target,
    }
    record |= {"resolved": target, "outcome": outcome, "reason": "", "executed": executed, "emulated": False}
    return record | fields


def failure(name, axes="NCHW", **fields):
    wrong = np.zeros((1, 13, 4, 6), bool)
    wrong[:, 8:] = True
    pictures = {"exact": asdict(picture_of("output", wrong, axes))}
    told = {"failure": f"text of {name}", "repeat": f"pytest '{name}'", "pictures": pictures}
    return case(name, "failed", **told | fields)


def write_run(path, job, cases, unreported=(), seconds=10, packages=(), **header):
    """Writes a results file. With no `seconds`, it is cut off."""
    planned = [
        {"op": it["op"], "target": it["target"], "dtype": it["params"].get("dtype", ""), "ids": [it["id"]]}
        for it in (*cases, *unreported)
    ]
    header = {"type": "run", "version": 1, "mode": "fast", "seed": 0, "job": job, "fingerprint": job} | header
    machine = {"os": "linux", "arch": "aarch64" if job == "arm" else "x86_64"}
    header |= {"host": machine | header.get("host", {}), "planned": planned}
    last = {"type": "end", "exit_status": 0, "seconds": seconds, "tested": {"packages": dict(packages)}}
    end = [last] if seconds else []
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(each) + "\n" for each in (header, *cases, *end)))
