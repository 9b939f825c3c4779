"""Finds NVIDIA's GPUs in the order in which CUDA numbers them, and the version of their driver."""

import csv
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from opmatrix.machine.host import CUDA_DRIVER, Gpu
from opmatrix.machine.programs import output_of

_QUERY = ("nvidia-smi", "--query-gpu=uuid,name,compute_cap,memory.total", "--format=csv,noheader,nounits")
_NO_GPU_STATUSES = {6, 9, 12}
"""nvidia-smi's statuses for no device, no driver and no NVML. A CUDA image gives these without a GPU."""


@dataclass(frozen=True)
class VisibleGpus:
    gpus: tuple[Gpu, ...] = ()
    """The GPUs in CUDA's order. Kernels run on the first."""
    first_uuid: str = ""
    """The UUID of the first GPU or of its MIG instance. It is empty if the machine has only one GPU."""
    libraries: dict[str, str] = field(default_factory=dict)


def find_gpus() -> VisibleGpus:
    """Return the visible NVIDIA GPUs in CUDA's order, and the version of their driver.

    nvidia-smi describes the GPUs, but counts them by PCI bus. CUDA counts from the fastest unless
    CUDA_DEVICE_ORDER says otherwise, and CUDA_VISIBLE_DEVICES follows that count, so CUDA gives the order.
    """
    listing, complaint = _ask_nvidia_smi()
    if not (cards := read_listing(listing)):
        return VisibleGpus(libraries={"nvidia-smi": f"broken ({complaint})"} if complaint else {})
    several = len(cards) > 1  # starting CUDA takes time, and one GPU has only one order
    probe = [sys.executable, "-I", "-S", str(Path(__file__).with_name("cuda_probe.py"))]
    version, *uuids = output_of(*probe, *["--devices"] * several).split() or [""]
    by_cuda = [f"GPU-{each}" if f"GPU-{each}" in cards else f"MIG-{each}" for each in uuids]
    by_user = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(cards)).split(",")
    if any("MIG-" in each for each in (*by_cuda, *by_user)):
        devices = cards | mig_instances(output_of("nvidia-smi", "-L"), cards)
    else:
        devices = cards
    # If CUDA doesn't start, the GPUs must still be listed, so that their cases fail with its error.
    visible = select(devices, by_cuda) or select(devices, by_user)
    return VisibleGpus(
        tuple(devices[each] for each in visible),
        visible[0] if visible and several else "",
        {CUDA_DRIVER: version} if version else {},
    )


def read_listing(listing: str) -> dict[str, Gpu]:
    """Return the GPUs in nvidia-smi's answer to `_QUERY`, by UUID."""
    rows = (row for row in csv.reader(listing.splitlines(), skipinitialspace=True) if len(row) == 4)
    return {
        uuid: Gpu("cuda", name, f"sm_{capability.replace('.', '')}", int(mib) << 20 if mib.isdigit() else 0)
        for uuid, name, capability, mib in rows
    }


def mig_instances(listing: str, cards: Mapping[str, Gpu]) -> dict[str, Gpu]:
    """Map each MIG instance's UUID to its GPU. `nvidia-smi -L` lists the instances under their GPU."""
    instances, card = {}, None
    for uuid in re.findall(r"\(UUID: (\S+)\)", listing):
        if uuid in cards:
            card = cards[uuid]
        elif card:
            instances[uuid] = card
    return instances


def select(devices: Mapping[str, Gpu], words: Iterable[str]) -> list[str]:
    """Return the UUIDs that these entries of CUDA_VISIBLE_DEVICES name. CUDA stops at the first bad one."""

    def named(word: str) -> str:
        start = re.sub(r"^MIG-(GPU-[^/]+)/.*", r"\1", word)  # the older form of a MIG instance's name
        matches = (uuid for index, uuid in enumerate(devices) if word == str(index) or uuid.startswith(start))
        return next(matches, "") if word else ""

    return list(takewhile(bool, (named(each.strip()) for each in words)))


def _ask_nvidia_smi() -> tuple[str, str]:
    """Return nvidia-smi's list of GPUs, and its error message if there is a driver that doesn't work."""
    try:
        done = subprocess.run(_QUERY, capture_output=True, text=True, errors="replace", timeout=60)
    except OSError:
        return "", ""
    except subprocess.TimeoutExpired:
        return "", "it gave no answer in 60 s"
    if done.returncode == 0:
        return done.stdout, ""
    said = " ".join((done.stdout + done.stderr).split()) or f"it exited with status {done.returncode}"
    return "", "" if done.returncode in _NO_GPU_STATUSES else said
