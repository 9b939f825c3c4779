"""What became of one case, in a form that xdist can carry."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

from opmatrix.api.code import Reuse
from opmatrix.base.picture import Picture
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.verdict import Outcome, Verdict
from opmatrix.running.execution import Execution


@dataclass(frozen=True)
class Result:
    id: str
    outcome: Outcome
    reason: str = ""
    """Why it didn't pass."""
    executed: bool = False
    """Its kernel was launched. For a known failure, a check of its values must also have held."""
    emulator: str = ""
    """The command that it was launched under."""
    checks: tuple[str, ...] = ()
    implementation: str = ""
    libraries: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    stale: tuple[str, ...] = ()
    """The strict known failures that didn't happen."""
    duplicate_of: str | None = None
    failure: str = ""
    """What pytest shows of a failed case."""
    repeat: str = ""
    pictures: Mapping[str, Picture] = field(default_factory=dict)
    """By check: of the finding whose details `failure` gives."""
    cached: bool | None = None
    """Whether its code came from the compile cache. `None` if that wasn't asked."""
    cache_problem: str = ""
    cache_outsider: str = ""

    def to_json(self) -> str:
        return json.dumps(
            vars(self) | {"pictures": {check: asdict(each) for check, each in self.pictures.items()}}
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        lists = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        pictures = {check: Picture.from_fields(each) for check, each in fields["pictures"].items()}
        return cls(**fields | lists | {"outcome": Outcome(fields["outcome"]), "pictures": pictures})


def result_of(planned: PlannedCase, execution: Execution, verdict: Verdict) -> Result:
    reasons = {
        Outcome.FAILED: "; ".join(f"{each.check}: {each.summary}" for each in verdict.findings)
        or "a known failure has passed",
        Outcome.KNOWN_FAILURE: "; ".join(map(str, verdict.excuses)),
        Outcome.COMPILED: planned.resolved.compile_only,
        Outcome.UNSUPPORTED: execution.declined,
    }
    passed = set(execution.judged) - {each.check for each in verdict.excuses if not each.within}
    reuse = execution.reuse or Reuse()
    pictures: dict[str, Picture] = {}
    for finding in verdict.findings:
        if finding.picture:
            pictures.setdefault(finding.check, finding.picture)
    return Result(
        planned.case.id,
        verdict.outcome,
        reasons.get(verdict.outcome, ""),
        execution.launched and (verdict.outcome is not Outcome.KNOWN_FAILURE or bool(passed)),
        " ".join(planned.resolved.emulator) if execution.launched else "",
        execution.judged,
        execution.implementation,
        execution.libraries,
        execution.seconds,
        tuple(map(str, verdict.stale)),
        pictures=pictures,
        cached=reuse.found,
        cache_problem=reuse.problem,
        cache_outsider=reuse.outsider,
    )
