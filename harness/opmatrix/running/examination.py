"""Puts the inputs of a workload's trials in the buffers, and has the kernel's outputs judged."""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.api.arrays import POISON, holds
from opmatrix.api.buffers import Buffers
from opmatrix.api.packing import encoded
from opmatrix.api.params import Params
from opmatrix.api.registry import REGISTRY
from opmatrix.base.checks import OUTPUT_CHECKS, PLAIN_CHECKS, Check, Finding
from opmatrix.base.numerics import Numerics, combined
from opmatrix.base.symptom import ORDINARY
from opmatrix.matrix.model import Workload
from opmatrix.oracle.judge import OutputJudge, judge_fences, judge_inputs
from opmatrix.oracle.maker import joined
from opmatrix.oracle.passed import PassedOutputs
from opmatrix.oracle.trial import Trial
from opmatrix.oracle.trials import make_trials, untouched_trials
from opmatrix.planning.cost import is_large
from opmatrix.running.backlog import Backlog
from opmatrix.running.conditions import conditions_for
from opmatrix.running.launches import Outputs, fill, read_outputs, second_poisons, unpacked
from opmatrix.running.messages import Progress, Task
from opmatrix.running.relaunches import Relaunches

_LEAST_KEPT_BYTES = 2**28
_KEPT_BYTES_PER_ELEMENT = 16
_LEAST_REMEMBERED_PRODUCTS = 2**18
"""A smaller workload's reference costs less than looking its outputs up."""
Judging = Callable[[Trial, Outputs, Outputs], None]
"""Takes a trial, the outputs of its launches, and masks of the elements that weren't written."""


class WorkloadFixture:
    """One workload's buffers and trials, which all its targets share."""

    def __init__(self, workload: Workload, seed: int, memory: int) -> None:
        self.params: Params = REGISTRY.operators[workload.op].params.model_validate_json(workload.params)
        self.buffers = Buffers(memory, self.params)
        self.backlog = Backlog(self.buffers)
        self.tensors = self.params.inputs()
        self._arguments = self.params, workload.id, seed
        self._kept: dict[tuple[Check, float], list[Trial]] = {}
        self._room = max(_LEAST_KEPT_BYTES, _KEPT_BYTES_PER_ELEMENT * workload.elements)

    def trials(self, check: Check, inexact: float, proven: bool) -> Iterator[Trial]:
        """Yield a check's trials. They are kept for the next target if they fit in memory."""
        if (check, inexact) in self._kept:
            yield from self._kept[check, inexact]
            return
        made: list[Trial] = []
        for trial in make_trials(check, *self._arguments, inexact, proven):
            self._room -= trial.nbytes
            made = [*made, trial] if self._room >= 0 else []
            yield trial
        if self._room >= 0:
            self._kept[check, inexact] = made

    def untouched(self, numerics: Numerics, inexact: float) -> Iterator[Trial]:
        return untouched_trials(numerics, *self._arguments, inexact) if numerics else iter(())


class Examination:
    """Takes one case through its checks. The `steps` generator pauses whenever the kernel must run."""

    def __init__(self, task: Task, fixture: WorkloadFixture) -> None:
        self._fixture = fixture
        self._findings: dict[Hashable, Finding] = {}
        self._judged: dict[Check, None] = {}
        self.evidence: dict[Hashable, tuple[Trial, int, Outputs | None]] = {}
        """The launch behind each finding, by the finding's key."""
        self.latest: tuple[Trial, int, None]
        self.abandoned = self.declined = False
        self._relaunches: Relaunches | None = None
        self._task = task
        self._passed = self._passed_outputs()
        self._outputs = OutputJudge(fixture.params, task.numerics, task.known, self._passed)
        self.steps = self._steps()

    def _passed_outputs(self) -> PassedOutputs | None:
        task, workload = self._task, self._task.workload
        defers = isinstance(self._fixture.params.arithmetic(), SumOfProducts) and not is_large(workload)
        if not (task.cached and defers and workload.products >= _LEAST_REMEMBERED_PRODUCTS):
            return None
        return PassedOutputs(
            workload.op, workload.params, workload.id, task.seed, task.implementation.inexact
        )

    def _steps(self) -> Generator[Progress, None, None]:
        task, inexact = self._task, self._task.implementation.inexact
        limits = (within for each in task.known for within in each.within)
        yield from self._check(each for each in task.checks if each in PLAIN_CHECKS)
        yield from self._run(self._fixture.untouched(combined(task.numerics, *limits), inexact), self._judge)
        # If known failures without limits excuse both plain checks, the same fault would fail the others too.
        unlimited = [each for each in task.known if not each.within]
        excused = {it.check for it in self._findings.values() for by in unlimited if by.matches(it)}
        if not excused >= PLAIN_CHECKS:
            yield from self._check(each for each in task.checks if each not in PLAIN_CHECKS)
        yield from self._explain()
        yield from self._under_conditions()
        if self._passed:
            self._passed.save()
        yield self._progress(None)

    def _check(self, checks: Iterable[Check]) -> Iterator[Progress]:
        inexact, proven = self._task.implementation.inexact, bool(self._passed and self._passed.were_judged)
        trials = (it for each in checks for it in self._fixture.trials(each, inexact, proven))
        return self._run(trials, self._judge)

    def _explain(self) -> Iterator[Progress]:
        """Record in each finding the numerics that would allow it.

        Declaring a choice adds trials on which it can't change the result. So a choice is recorded only if
        the kernel passes those too.
        """
        for rounding, explained in self._outputs.explainer.candidates() if self._outputs.explainer else ():
            numerics, verdicts = combined(*explained.values()), list[bool]()

            def confirm(trial: Trial, outputs: Outputs, unwritten: Outputs) -> None:
                for own, values, blank in zip(trial.of_each_output, outputs, unwritten, strict=True):
                    right = self._outputs.confirms(numerics, own, values)  # noqa: B023 - it is called at once
                    verdicts.append(right and not blank.any())  # noqa: B023

            yield from self._run(
                self._fixture.untouched(rounding, self._task.implementation.inexact), confirm
            )
            if all(verdicts):
                for key, own in explained.items():
                    if symptom := self._findings[key].symptom:
                        symptom = replace(symptom, explained_by=own.choices)
                        self._findings[key] = replace(self._findings[key], symptom=symptom)
                return

    def _under_conditions(self) -> Iterator[Progress]:
        """Launch under each condition. A check ends at its first failure, and a stray write ends them all."""
        task, params = self._task, self._fixture.params
        if not (relaunches := self._relaunches) or not (
            relaunches.was_right or Check.REPEAT in task.conditions
        ):
            return
        share = None if task.thorough else task.workload.id
        for condition in conditions_for(task.conditions, params, task.threads, share):
            failed = {each.check for each in self._findings.values() if not each.excuse}
            if failed & {Check.BOUNDS, Check.INPUTS, condition.check}:
                continue
            buffers = Buffers(task.memory, params, condition) if condition.view else self._fixture.buffers
            relaunches.fill(buffers)
            self.latest = relaunches.trial, 0, None
            yield replace(self._progress(condition.check), condition=condition, input_kind=ORDINARY)
            if not self.declined:
                findings, outputs = relaunches.judge(condition, buffers)
                if relaunches.wrong_anyway:
                    return
                self._judged[condition.check] = None
                self._record(findings, relaunches.trial, 0, outputs)

    def _run(self, trials: Iterable[Trial], judge: Judging) -> Iterator[Progress]:
        for batch in _batches(trials, self._fixture.backlog.room):
            yield from self._launches(batch, judge)

    def _launches(self, trials: Sequence[Trial], judge: Judging) -> Iterator[Progress]:
        buffers, backlog, tensors = self._fixture.buffers, self._fixture.backlog, self._fixture.tensors
        launches = [(trial, launch) for trial in trials for launch in range(trial.launches)]
        given = joined(*(trial.inputs for trial in trials)) if len(trials) > 1 else trials[0].inputs
        inputs = {name: encoded(values, tensors[name]) for name, values in given.items()}
        stored = [np.empty((len(launches), *each.shape), each.dtype) for each in buffers.outputs.values()]
        done = 0
        while done < len(launches):
            start, waiting = done, min(backlog.room, len(launches) - done - 1)
            fill(buffers, {name: values[start, ...] for name, values in inputs.items()})
            backlog.put({name: values[start + 1 :] for name, values in inputs.items()}, waiting)
            self.latest = *launches[start], None
            yield self._progress(self.latest[0].check, waiting)
            if waiting:
                earlier = backlog.outputs(waiting)
                done += len(earlier[0])
                for output, values in zip(stored, earlier, strict=True):
                    output[start:done] = values
                self.latest = *launches[done], None
            if not self.abandoned:
                for output, values in zip(stored, buffers.outputs.values(), strict=True):
                    output[done] = values
                self._inspect(*launches[done], unpacked(buffers, [each[done, ...] for each in stored]))
                done += 1
            for end, (trial, launch) in enumerate(launches[start:done], start + 1):
                if launch == trial.launches - 1:
                    own = unpacked(buffers, [each[end - trial.launches : end] for each in stored])
                    judge(trial, own, (yield from self._unwritten(trial, own)))
            if self.abandoned:
                yield self._progress(self.latest[0].check)

    def _unwritten(self, trial: Trial, outputs: Outputs) -> Generator[Progress, None, Outputs]:
        """Find the elements that the kernel left alone, and return them as a mask for each output.

        An element that still holds the poison may have been written all the same: the poison is a NaN, or
        a number such as -1. So its launch is repeated on outputs that are filled with something else.
        """
        buffers, tensors = self._fixture.buffers, self._fixture.tensors
        suspects, poisons = [holds(each, POISON) for each in outputs], second_poisons(buffers)
        if self.abandoned:  # no launch can follow
            return [np.zeros_like(each) for each in suspects]
        for launch in np.flatnonzero(sum(each.reshape(len(each), -1).any(1) for each in suspects)).tolist():
            inputs = {name: encoded(each[launch, ...], tensors[name]) for name, each in trial.inputs.items()}
            fill(buffers, inputs, poisons)
            self.latest = trial, launch, None
            yield self._progress(trial.check)
            self._inspect(trial, launch, again := read_outputs(buffers))
            for mask, values, poison in zip(suspects, again, poisons, strict=True):
                mask[launch] &= holds(values, poison)
        return suspects

    def _inspect(self, trial: Trial, launch: int, outputs: Outputs) -> None:
        """Check that the last launch left the inputs and the fences untouched."""
        buffers, given = (
            self._fixture.buffers,
            {name: each[launch, ...] for name, each in trial.inputs.items()},
        )
        found = [*judge_inputs(given, buffers.inputs, self._fixture.tensors), *judge_fences(buffers.fences)]
        self._record([each.on(trial.input_kind) for each in found], trial, launch, outputs)

    def _judge(self, trial: Trial, outputs: Outputs, unwritten: Outputs) -> None:
        self._judged[trial.check], findings = None, dict[Finding, int]()
        for each in zip(trial.of_each_output, outputs, unwritten, strict=True):
            findings |= self._outputs.judge(*each)
        for finding, launch in findings.items():
            self._record([finding], trial, launch, [each[launch, ...] for each in outputs])
        # Conditions reuse the first trial of `random`, whose sums reveal any change of order, or else of
        # `exact`.
        earlier = self._relaunches and self._relaunches.trial.check
        if (
            self._task.conditions
            and trial.check in PLAIN_CHECKS
            and earlier not in {trial.check, Check.RANDOM}
        ):
            self._relaunches = Relaunches(self._fixture.params, self._outputs, trial, outputs, not findings)

    def _record(
        self, findings: Sequence[Finding], trial: Trial, launch: int, outputs: Outputs | None
    ) -> None:
        """Keep the first finding of each kind, so that a fault which shows in every launch counts once."""
        for finding in findings:
            first = self._findings.setdefault(finding.key, finding)
            if first is finding and self._task.saving:
                self.evidence[finding.key] = trial, launch, outputs
            if first is not finding and first.symptom and finding.symptom and first.check in OUTPUT_CHECKS:
                self._findings[finding.key] = replace(first, symptom=first.symptom + finding.symptom)

    def _progress(self, upcoming: Check | None, waiting: int = 0) -> Progress:
        judged = tuple(check for check in self._judged if check is not upcoming)
        kind = self.latest[0].input_kind if upcoming else ""
        return Progress(upcoming, tuple(self._findings.values()), judged, waiting, self._outputs.used, kind)


def _batches(trials: Iterable[Trial], room: int) -> Iterator[list[Trial]]:
    """Group trials into batches that fill the backlog. A large trial ends its batch, which limits memory."""
    batch: list[Trial] = []
    for trial in trials:
        batch.append(trial)
        if sum(each.launches for each in batch) > room:
            yield batch
            batch = []
    if batch:
        yield batch
