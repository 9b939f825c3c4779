"""Says why two entries of a list are duplicates, and what to do about it."""

from collections.abc import Mapping

from opmatrix.commands.audit.suites import hardware, spelling
from opmatrix.machine.target import Target

_JOBS = {"x86_64": "x86", "aarch64": "Arm"}
_SCHEDULE = "though it could choose another schedule"


def advice(first: str, again: str, ignored: Mapping[str, str], is_row: bool) -> tuple[str, str]:
    """Return the end of the finding's message, and the remedy.

    Only a true repeat should be removed, since any other entry is often all that a suite has for some
    hardware.
    """
    targets = {text: target for text in (again, first) if (target := spelling.read(text))}
    if len(set(targets.values())) < 2:
        if is_row:
            return ", and the rest of its row is the same", "remove this row"
        if first == again:
            return "", f"remove the second {again!r}"
        return ": they are two spellings of one target", f"remove {again!r}"
    for_arm = [text for text, target in targets.items() if "arm_cpu" in spelling.keys_of(target)]
    if others := {option: text for option, text in ignored.items() if text not in for_arm}:
        return _passed_over(others, targets)
    if for_arm:
        text = for_arm[0]
        why = f"without a triple, -device=arm_cpu built for the host's instruction set, {_SCHEDULE}"
        if targets[text].text("mtriple"):
            why = f"-device=arm_cpu doesn't change the instruction set, {_SCHEDULE}"
        other, right = first if text == again else again, text.replace("arm-cpu", "arm_cpu")
        if right != text:
            why = "TVM knows the device arm_cpu but not arm-cpu, so it didn't even choose another schedule"
        moved = repr(text) if right == text else f"it, spelled {right!r},"
        return f": {why}", f"move {moved} to the Arm job, and run it there in place of {other!r}"
    if len({(target.text("model"), spelling.keys_of(target)) for target in targets.values()}) > 1:
        why = f": -keys or -model doesn't change the instruction set, {_SCHEDULE}"
        return why, "keep both only if each has schedules or tuning logs of its own"
    for option in ("mtriple", "arch"):
        if len(pinned := [text for text, target in targets.items() if target.text(option)]) == 1:
            return f": -{option} names what the host has", f"run {pinned[0]!r} only on hosts where it differs"
    return ": they turn on the same features", f"remove {again!r}"


def _passed_over(ignored: Mapping[str, str], targets: Mapping[str, Target]) -> tuple[str, str]:
    why = f": LLVM has no {' or '.join(ignored)} there, so TVM built without it"
    text = list(ignored.values())[-1]
    target = targets[text]
    arch = hardware.arch_of(target.text("mcpu"), [word[1:] for word in target.words("mattr")])
    if arch and not target.text("mtriple"):
        return why, f"move {text!r} to the {_JOBS[arch]} job, and give it a triple"
    return why, f"replace {' and '.join(ignored)} with LLVM's name for the CPU or feature"
