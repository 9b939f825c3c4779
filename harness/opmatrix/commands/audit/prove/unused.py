"""Finds targets whose special feature no case uses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from opmatrix.commands.audit.prove.claims import Build, Claim, Compiled, Key, Step, key_of
from opmatrix.commands.audit.prove.entries import (
    ListedTarget,
    counted,
    lines_of,
    machines_of,
    pair_of,
    spelling_of,
)
from opmatrix.commands.audit.prove.features import SPECIALS, IsaFeature
from opmatrix.machine.cpus import find_feature
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.findings.finding import AuditFinding, Kind


@dataclass(frozen=True, eq=False)
class Promise:
    """A target's feature, and the cases of which at least one should use it."""

    entry: ListedTarget
    special: IsaFeature
    claim: Claim
    cases: tuple[PlannedCase, ...]


def promises(entries: Sequence[ListedTarget]) -> Iterator[Promise]:
    for entry in entries:
        for arch, specials in SPECIALS.items():
            own = [each for each in entry.cases if each.resolved.processor[0] == arch]
            for special in specials:
                if cases := tuple(each for each in own if _expected(special, each)):
                    steps = tuple(Step((key_of(each),)) for each in _likeliest_first(special, cases))
                    yield Promise(entry, special, Claim(steps, special.name), cases)


def unused_features(proven: Sequence[Promise], builds: Mapping[Key, Build]) -> Iterator[AuditFinding]:
    for promise in proven:
        if read := [each for each in promise.cases if isinstance(builds[key_of(each)], Compiled)]:
            yield _finding(promise.entry, promise.special, read)


def _expected(special: IsaFeature, planned: PlannedCase) -> bool:
    """Whether a case should use a feature: always if the user named it, and otherwise where it suits."""
    if _in_mattr(special, planned) or _required(special, planned):
        return True
    target, needs = planned.resolved.target, planned.resolved.needs
    baseline = not (target.text("mcpu") or target.text("mattr"))
    comes_along = special.name in needs and special.yields_to not in needs and not baseline
    return comes_along and special.suits(planned.case.workload)


def _in_mattr(special: IsaFeature, planned: PlannedCase) -> str:
    """Return the word in the target's `-mattr` that asks for the feature, or "" if there is none."""
    for word in planned.case.declared.target.words("mattr") if special.name in planned.resolved.needs else ():
        feature = find_feature(planned.resolved.arch, word[1:])
        if word[0] == "+" and feature and feature.name == special.name:
            return word
    return ""


def _required(special: IsaFeature, planned: PlannedCase) -> bool:
    of_suites = (each.requires for each in planned.case.conditions)
    return special.name in planned.kernel.requires.union(planned.case.declared.requires, *of_suites)


def _likeliest_first(special: IsaFeature, cases: Sequence[PlannedCase]) -> list[PlannedCase]:
    """Sort the cases so that those likeliest to use the feature come first, with operators taking turns.

    Large workloads come early, since they fill a vector and compile as fast as small ones.
    """
    pairs: dict[tuple[str, str], list[PlannedCase]] = {}
    for each in sorted(cases, key=lambda each: -each.case.workload.products):
        pairs.setdefault(pair_of(each), []).append(each)
    in_turns = filter(None, chain.from_iterable(zip_longest(*pairs.values())))
    return sorted(in_turns, key=lambda each: not special.suits(each.case.workload))


def _finding(entry: ListedTarget, special: IsaFeature, read: Sequence[PlannedCase]) -> AuditFinding:
    scope = counted(read)
    total = sum(scope.values())
    where, *other_lines = lines_of(read)
    if word := _in_mattr(special, read[0]):
        otherwise = f"drop {word} from -mattr"
    elif any(_required(special, each) for each in read):
        otherwise = f"drop {special.name} from requires"
    else:
        otherwise = f"choose a target without {special.name}"
    if special.name not in read[0].resolved.needs:
        remedy = f"turn {special.name} on with -mattr or -mcpu, or {otherwise}"
    else:
        remedy = f"give it a schedule that uses {special.name} (-kernel=NAME), or {otherwise}"
    return AuditFinding(
        Kind.UNUSED_FEATURE,
        where,
        subject=f"{entry.matrix}: {entry.target} without {special.name}",
        message=(
            f"{spelling_of(read)} never uses {special.name}: {total} {'case' if total == 1 else 'cases'} "
            f"compiled, for {machines_of(read)}, and none has {special.sign}"
        ),
        remedy=remedy,
        topic=special.name,
        targets=(spelling_of(read),),
        related=tuple(other_lines),
        cases=total,
        scope=scope,
    )
