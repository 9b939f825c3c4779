"""Builds the command that runs a failed case again."""

import shlex
from collections.abc import Sequence

from opmatrix.planning.plan import Plan, PlannedCase


def repeat_command(
    plan: Plan, cases: Sequence[PlannedCase], targets: Sequence[str], seed: int, extra: Sequence[str]
) -> str:
    """Returns a command that runs `cases` in order in one worker. The last is the one that failed.

    `targets` are the run's `--matrix-target` options, without which a case may not exist. The command has
    `--matrix-resolve`, so a machine that can't run exactly this code fails instead of testing other code.
    """
    words = ["pytest", *(each.case.id for each in cases)]
    matrices = dict.fromkeys(each.case.matrix for each in cases)
    words += [f"--matrix={plan.paths[name]}" for name in matrices if plan.paths.get(name)]
    resolved = cases[-1].resolved
    if resolved.packed:
        words.append(f"--matrix-bundle={resolved.packed.bundle}")
    else:
        words += [f"--matrix-target={each}" for each in targets]
        words += [f"--matrix-explore={plan.origin.explore}"] * bool(plan.origin.explore)
        if len({each.case.declared.target for each in cases}) == 1:
            words.append(f"--matrix-resolve={resolved.target}")
    if resolved.emulator:
        alike = len({each.resolved.emulator for each in cases}) == 1
        words.append(f"--matrix-emulate-cpu={resolved.emulator[-1]}" if alike else "--matrix-emulate")
    words += [f"--matrix-seed={seed}", *extra, *["-n0"] * (len(cases) > 1)]
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    option, equals, value = word.partition("=")
    return f"{option}={shlex.quote(value)}" if word.startswith("--") and equals else shlex.quote(word)
