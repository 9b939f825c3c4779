"""Scores the harness: runs each faulty and each right kernel through pytest in fast mode.

It exits 1 if a faulty kernel passes or a right one fails.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from declarations import DECLARATIONS
from faults import FAULTY, KERNELS, RIGHT, catalog_of
from opmatrix.machine.detect import count_cores
from peer import score_peer

# An exception or a wrong shape would be a slip in the kernel, and not the fault that it was written to have.
SLIPS = {"error", "signature"}


def run(*arguments, kernels=KERNELS):
    """pytest's exit status, how many cases were executed, and the headline of each failure."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [
            sys.executable,
            "-m",
            "pytest",
            "--matrix=all",
            "--matrix=int8",
            "--fast",
            f"--junitxml={report}",
        ]
        command += ["--noconftest", "--assert=plain"]  # the tests' conftest and its imports take a second
        command += ["-o", f"opmatrix_ops={kernels}", "-o", f"cache_dir={folder}", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=KERNELS.parents[2], check=False)
        if not report.exists():
            sys.exit(done.stdout + done.stderr)
        cases = [case for case in ElementTree.parse(report).iter("testcase") if case.find("skipped") is None]
    failures = {
        case.get("name"): each.text.splitlines()[0] for case in cases for each in case.iter("failure")
    }
    return done.returncode, len(cases), failures


def caught_by(entry, *arguments, kernels=KERNELS):
    _, _, failures = run(f"--matrix-target={entry.target}", "-x", "-k", entry.op, *arguments, kernels=kernels)
    check = next(iter(failures.values()), "").partition(":")[0].partition(",")[0]
    print(f"{check or 'MISSED':<12}{entry.target}", flush=True)
    return check


def false_alarms(seed):
    targets = [f"--matrix-target={target}" for target in dict.fromkeys(entry.target for entry in RIGHT)]
    status, executed, failures = run(*targets, f"--matrix-seed={seed}")
    print(f"seed {seed}: {executed} cases of right kernels, {len(failures)} failed", flush=True)
    for case, headline in failures.items():
        print(f"  {case}: {headline}")
    return executed, len(failures) or status


def score_under(declaration, allowed):
    """Whether exactly the allowed kernels pass when every kernel declares these numerics."""
    os.environ["FAULT_SCORE_NUMERICS"] = json.dumps(declaration)
    with ThreadPoolExecutor(count_cores()) as pool:
        checks = dict(zip((entry.target for entry in FAULTY), pool.map(caught_by, FAULTY), strict=True))
    missed = {target for target, check in checks.items() if not check or check in SLIPS}
    print(f"\nunder {declaration}: {len(FAULTY) - len(missed)} of {len(FAULTY)} caught")
    print(f"  missed, though not allowed: {sorted(missed - allowed)}")
    print(f"  caught, though allowed: {sorted(allowed - missed)}\n", flush=True)
    return missed == allowed


def right_targets(catalog):
    return list(dict.fromkeys(entry.target for entry in getattr(catalog, "RIGHT", ()))) or ["unseen-right"]


def score_unseen(folder):
    """Score the kernels that nothing was tuned to. A miss is expected, so only a false alarm fails this."""
    missed = everything = (catalog := catalog_of(folder)).FAULTY
    for options in ([], ["--matrix-explore=200"]):
        with ThreadPoolExecutor(count_cores()) as pool:
            checks = [pool.submit(caught_by, entry, *options, kernels=folder) for entry in missed]
        missed = [entry for entry, it in zip(missed, checks, strict=True) if it.result() in {"", *SLIPS}]
        caught = f"{len(everything) - len(missed)} of {len(everything)}"
        print(f"\ncaught by {' '.join(['--fast', *options])}: {caught}\n")
    status, executed, failures = run(
        *(f"--matrix-target={it}" for it in right_targets(catalog)), kernels=folder
    )
    print(f"false alarms: {len(failures)} in {executed:,} cases", *failures.items(), sep="\n")
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="for the right kernels")
    parser.add_argument(
        "--numerics", action="store_true", help="score the faulty kernels under each declaration"
    )
    parser.add_argument("--unseen", choices=["unseen", "llm"], help="score this folder of tests/faults")
    parser.add_argument("--peer", action="store_true", help="score one input and allclose instead")
    arguments = parser.parse_args()
    if arguments.peer:
        if arguments.numerics:
            parser.error("the peer has no numerics")
        catalog = catalog_of(folder := KERNELS.with_name(arguments.unseen or KERNELS.name))
        return score_peer(folder, [entry.target for entry in catalog.FAULTY], right_targets(catalog))
    if arguments.unseen:
        return score_unseen(KERNELS.with_name(arguments.unseen))
    if arguments.numerics:
        return [score_under(*each) for each in DECLARATIONS].count(False)
    seeds = arguments.seeds
    with ThreadPoolExecutor(count_cores()) as pool:
        runs, checks = pool.map(false_alarms, range(seeds)), pool.map(caught_by, FAULTY)
        runs, checks = list(runs), Counter(checks)
    caught = {check: count for check, count in checks.most_common() if check and check not in SLIPS}
    executed, alarms = (sum(run[column] for run in runs) for column in (0, 1))
    by_check = ", ".join(f"{check} {count}" for check, count in caught.items())
    print(f"\nfaulty kernels caught: {sum(caught.values())} of {len(FAULTY)} (first by {by_check})")
    print(f"false alarms: {alarms} in {executed:,} cases of {len(RIGHT)} right kernels, over {seeds} seeds")
    return int(sum(caught.values()) < len(FAULTY) or alarms > 0)


if __name__ == "__main__":
    sys.exit(main())
