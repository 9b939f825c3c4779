"""Sends the plan to xdist's workers. One that `--tx` starts elsewhere is first checked against it."""

import hashlib
import os
import pickle
from collections import Counter
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import pytest

from opmatrix.base.errors import InputError
from opmatrix.base.process.worker import exit_with_parent
from opmatrix.base.project import Project, bundled, python_files
from opmatrix.planning.client import open_planner, unpickle_plan
from opmatrix.planning.cost import lacks_memory
from opmatrix.planning.plan import Plan

_PLAN, _SEED, _REFUSED = "opmatrix", "opmatrix-seed", "opmatrix-refused"


class PlanSender:
    """The controller's plugin, which sends the plan and reports a worker that refuses it."""

    def __init__(self, project: Project, plan: Plan, seed: int) -> None:
        self._project, self._plan, self._seed = project, plan, seed
        self._machines: Counter[str] = Counter()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Any) -> None:
        self._machines.update(map(_machine, specs))

    @pytest.hookimpl(optionalhook=True, wrapper=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Generator[None, Any, Any]:
        """Replaces xdist's default scheduler, but not one that the user or another plugin has chosen."""
        from xdist.scheduler import LoadScheduling

        from opmatrix.plugin.scheduler import WorkloadScheduling

        scheduler = yield
        given = vars(config.known_args_namespace)  # `-n` has rewritten `config.option`
        if type(scheduler) is not LoadScheduling or given.get("dist", "no") != "no" or given.get("distload"):
            return scheduler
        if given.get("failedfirst") or given.get("newfirst"):  # xdist's keeps the order that they chose
            return scheduler
        return WorkloadScheduling(config, log, self._plan)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        like_this_one = spec.popen and not (spec.python or spec.chdir or spec.env or spec.via)
        sources = None if like_this_one else _sources(self._project, self._plan.imported)
        node.workerinput[_SEED] = self._seed
        node.workerinput[_PLAN] = (
            os.getpid(),
            self._machines[_machine(spec)],
            sources,
            pickle.dumps(self._plan),
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Ends the run if a worker was refused. No case has run yet, since xdist waits for all to collect."""
        if causes := getattr(node, "workeroutput", {}).get(_REFUSED):
            name = str(node.gateway.spec).removeprefix("execmodel=main_thread_only//")
            lines = "".join(f"\n  {each}" for each in causes)
            pytest.exit(
                f"the worker {node.gateway.id} ({name}) is refused:{lines}", pytest.ExitCode.TESTS_FAILED
            )


class WorkerRefused(Exception):
    """This xdist worker can't carry out the plan. Registered as a plugin, it tells the controller why."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        session.config.workeroutput[_REFUSED] = list(self.args)  # type: ignore[attr-defined]
        pytest.exit("refused", pytest.ExitCode.TESTS_FAILED)


def receive_plan(config: pytest.Config, project: Project) -> tuple[Plan, int]:
    """Returns the plan that the controller has sent to this worker, and its share of the machine's cores."""
    controller, neighbours, sources, pickled = config.workerinput[_PLAN]  # type: ignore[attr-defined]
    exit_with_parent(controller)  # xdist would wait for a hung case first
    if sources is not None:  # first, since another opmatrix may not be able to read the plan
        imported = [name.removeprefix("./") for name in sources if name.startswith("./")]
        _compare(sources, _sources(project, imported))
    plan = unpickle_plan(pickled)
    cores = plan.host.cores if sources is None else _examine(project, plan, neighbours)
    return plan, max(1, cores // neighbours)


def receive_seed(config: pytest.Config) -> int:
    """Returns the controller's seed. For `--matrix-seed=random`, a worker would pick another."""
    return int(config.workerinput[_SEED])  # type: ignore[attr-defined]


def local_workers(config: pytest.Config) -> int:
    """Counts the xdist workers that run on this machine, and so share its memory."""
    specs = (
        each.rpartition("*") for each in (it.partition("//")[0] for it in config.getoption("tx", None) or ())
    )
    return sum(int(count) if count.isdecimal() else 1 for count, _, kind in specs if kind == "popen") or 1


def _examine(project: Project, plan: Plan, neighbours: int) -> int:
    """Return this machine's cores, or raise `WorkerRefused` if it can't carry out the plan."""
    try:
        with open_planner(project, with_ops=not any(each.resolved.packed for each in plan.cases)) as planner:
            host, causes = planner.shortcomings(plan)
    except InputError as error:
        raise WorkerRefused(str(error)) from None
    most = max((it for it in plan.cases if it.status.executes), key=lambda it: it.memory, default=None)
    if most and (cause := lacks_memory(most.case.workload, most.memory, host, neighbours)):
        causes = [*causes, cause]
    if causes:
        raise WorkerRefused(*causes)
    return host.cores


def _machine(spec: Any) -> str:
    return str(spec.via or spec.ssh or spec.vagrant_ssh or (spec.socket or "").rpartition(":")[0])


def _sources(project: Project, imported: Iterable[str]) -> dict[str, str]:
    """Hashes the harness and the project's code, since a worker imports its own copies of both."""
    folders = {"opmatrix": Path(__file__).parents[1], "opmatrix/ops": bundled("ops"), "ops": project.ops}
    files = {
        f"{name}/{it.relative_to(folder)}": it
        for name, folder in folders.items()
        for it in python_files(folder)
    }
    files |= {
        f"./{name}": project.root / name for name in imported if project.root / name not in files.values()
    }
    return {
        name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items() if path.is_file()
    }


def _compare(theirs: dict[str, str], ours: dict[str, str]) -> None:
    names = sorted({name for name, _ in theirs.items() ^ ours.items()})
    if any(name.startswith("opmatrix/") for name in names):
        raise WorkerRefused("its opmatrix isn't the controller's; install the same release")
    if names:
        remedy = "give it the same project, and start it there with //chdir="
        raise WorkerRefused(
            f"its {names[0].removeprefix('./')} differs from the controller's, or one has none; {remedy}"
        )
