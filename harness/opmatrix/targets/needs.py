"""Says why a host can't run something, and what would."""

from collections.abc import Set

from opmatrix.cpus import FEATURES
from opmatrix.host.model import Host
from opmatrix.targets.triple import Triple


def wrong_machine(triple: Triple, host: Host) -> str:
    if triple.arch != host.arch:
        return f"needs an {triple.arch} CPU and this one is {host.arch}; use an {triple.arch} machine"
    if triple.os != host.os:
        return f"is built for {triple.os} and this host runs {host.os}; run it there, or change -mtriple"
    return ""


def lacking(needs: Set[str], host: Host) -> str:
    missing = set(needs) - set(host.features)
    if not missing:
        return ""
    names = ", ".join(
        dict.fromkeys(
            each.name for features in FEATURES.values() for each in features if each.name in missing
        )
    )
    if missing <= set(host.hidden):
        return f"needs {names}, which OPMATRIX_DISABLE_FEATURES hides; unset that to run it"
    them = "it" if len(missing) == 1 else "them"
    return f"needs {names}, which this CPU lacks; use a machine that has {them}"
