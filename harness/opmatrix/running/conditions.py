"""Chooses the conditions under which a case is launched again."""

import zlib
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from opmatrix.api.arithmetic import Derived, Elementwise, Normalization
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.signature import Tensor, arguments_of
from opmatrix.api.views import placement
from opmatrix.base.checks import Check
from opmatrix.base.conditions import LaunchCondition, View
from opmatrix.base.outcome import Outcome
from opmatrix.matrix.model import Workload
from opmatrix.planning.plan import PlannedCase

if TYPE_CHECKING:
    from opmatrix.api.params import Params

UNEVEN_THREADS = 3
_STRIDED = (View.SPACED, View.WINDOW, View.TRANSPOSED, View.CHANNELS_LAST)
_MOST_ELEMENTS = 2**23
_LEAST_THREADED_ELEMENTS = 2**11
"""Libraries seldom start threads for a workload with fewer elements."""
_FAST_VIEWS = {Check.STRIDED: 2, Check.UNALIGNED: 1, Check.IN_PLACE: 1}
"""How many of each check's views a case gets in fast mode."""


def takes_conditions(workload: Workload) -> bool:
    return not workload.empty and workload.elements <= _MOST_ELEMENTS


def is_threaded(workload: Workload) -> bool:
    return takes_conditions(workload) and workload.elements >= _LEAST_THREADED_ELEMENTS


def cold_cases(cases: Iterable[PlannedCase], thorough: bool) -> frozenset[str]:
    """Return the ids of the cases that get the `cold` check: each kernel's largest, for each dtype.

    Fast mode keeps one integer case, and one of the most precise float dtype, in which a loss of precision
    shows best.
    """
    chosen: dict[Hashable, tuple[tuple[int, int], str]] = {}
    for each in cases:
        if each.status is Outcome.RUN and is_threaded(workload := each.case.workload):
            dtype = DTYPES[workload.dtype]
            key = workload.op, each.resolved.identity, dtype if thorough else dtype.integer
            rank = (dtype.precision, workload.elements), each.id
            chosen[key] = max(chosen.get(key, rank), rank)
    return frozenset(name for _, name in chosen.values())


def conditions_for(
    checks: Collection[Check],
    params: "Params",
    threads: int,
    share_of: str | None,
) -> Iterator[LaunchCondition]:
    """Yield the conditions for a case whose worker has `threads` threads.

    In fast mode, `share_of` is the workload's id, from which a few of the views are picked. It is `None` in
    full mode.
    """
    if Check.REPEAT in checks:
        yield from [LaunchCondition(Check.REPEAT)] * 2  # once after other inputs, and once after the same
    tensors = arguments_of(params)
    movable = {name: each for name, each in tensors.items() if not DTYPES[each.dtype].packed}
    views = {
        Check.STRIDED: _each_and_all(Check.STRIDED, _STRIDED, movable),
        Check.UNALIGNED: _each_and_all(Check.UNALIGNED, [View.UNALIGNED], movable),
        Check.IN_PLACE: _in_place(params),
    }
    for check, found in views.items():
        if check in checks:
            yield from found if share_of is None else _share(list(found), _FAST_VIEWS[check], share_of)
    if Check.THREADS in checks:
        small = share_of and sum(each.size for each in tensors.values()) < _LEAST_THREADED_ELEMENTS
        counts = [UNEVEN_THREADS] if small else [1, UNEVEN_THREADS]
        yield from (LaunchCondition(Check.THREADS, threads=it) for it in counts if it != threads)
    if Check.COLD in checks:
        yield LaunchCondition(Check.COLD, threads=UNEVEN_THREADS)


def _each_and_all(
    check: Check, views: Sequence[View], tensors: Mapping[str, Tensor]
) -> Iterator[LaunchCondition]:
    """Yield each view for each tensor alone and then for all, since kernels often inspect only one."""
    seen: set[Hashable] = set()
    for group in (*([name] for name in tensors), list(tensors)):
        for view in views:
            placed = {name: placement(tensors[name].shape, view) for name in group}
            # A window always differs from a dense tensor, in that it starts inside a larger array.
            moved = {
                name: it
                for name, it in placed.items()
                if view is View.WINDOW or it != placement(tensors[name].shape)
            }
            if moved and (key := tuple(moved.items())) not in seen:
                seen.add(key)
                yield LaunchCondition(check, view, tuple(moved))


def _in_place(params: "Params") -> Iterator[LaunchCondition]:
    """Yield a condition for each input whose memory the output may share.

    An elementwise operator or a normalisation can finish reading an input element before it overwrites it.
    For an operator with a derived bound that isn't known, so the kernel's `accepts` is trusted.
    """
    inputs, output = list(params.inputs().items()), params.output()
    candidates = {Elementwise: inputs, Normalization: inputs[:1], Derived: inputs[:1]}
    for name, tensor in candidates.get(type(params.arithmetic()), []):
        if (tensor.shape, tensor.dtype) == (output.shape, output.dtype):
            yield LaunchCondition(Check.IN_PLACE, View.SHARED, (name,))


def _share(conditions: Sequence[LaunchCondition], count: int, workload: str) -> list[LaunchCondition]:
    """Pick `count` conditions, evenly spaced so that they cover different tensors.

    The first one depends on the workload's id, so different cases get different views.
    """
    start, total = zlib.crc32(workload.encode()), len(conditions)
    places = {(start + step * total // count) % total for step in range(count if total else 0)}
    return [conditions[place] for place in sorted(places)]
