"""xdist's socket workers, on loopback."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from opmatrix.base.project import Project
from opmatrix.machine.profiles import load_profile
from opmatrix.planning.client import make_plan
from opmatrix.planning.request import Request
from opmatrix.planning.worker.shortcomings import find_shortcomings
from workspace import Workspace, results, table

SERVER = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]


@pytest.fixture
def machine(workspace, tmp_path):
    """Starts a server with a copy of the project's kernels, and no matrix, in a folder of its own."""
    servers = []

    def start(**environment):
        folder = tmp_path / f"machine{len(servers)}"
        shutil.copytree(workspace.path / "ops", folder / "ops")
        (folder / "pytest.ini").touch()
        environment = os.environ | {"PYTHONPATH": str(Workspace.support)} | environment
        servers.append(subprocess.Popen(SERVER, stdout=subprocess.PIPE, env=environment))
        port = int(re.search(rb"(\d+)\)$", servers[-1].stdout.readline())[1])
        return folder, f"--tx=socket=127.0.0.1:{port}//chdir={folder}"

    workspace.kernels(
        """
        @opmatrix.kernel("conv2d", target="mine", requires=os.environ["NEEDED"])
        def mine(params, *inputs):
            open("ran", "a").close()
            return right(params, *inputs) * (-1 if params.size[0] == 3 else 1)
        """
    )
    workspace.matrix("mine", "{in_channels: 2, out_channels: 2, kernel: 1}", "axes: {size: [3, 4, 5, 6]}")
    yield start
    for server in servers:
        server.kill()
        server.communicate()


@pytest.fixture
def feature(host, monkeypatch):
    monkeypatch.setenv("NEEDED", name := "sse4_2" if host.arch == "x86_64" else "crc")
    return name


def test_two_machines_share_one_run(workspace, feature, machine):
    (one, first), (other, second) = machine(), machine(OPMATRIX_DISABLE_FEATURES="aes")
    result = workspace.run("--matrix=m", "--dist=load", first, second, "--matrix-results=r.jsonl")
    assert (result.ret, table(result)) == (1, {"mine": {"passed": 3, "failed": 1}})
    assert sorted(each["outcome"] for each in results(workspace.path / "r.jsonl").values()) == [
        "failed",
        *["passed"] * 3,
    ]
    assert [(each / "ran").exists() for each in (one, other, workspace.path)] == [True, True, False]


def test_a_worker_that_lacks_a_feature_is_refused_before_any_runs_a_case(workspace, feature, machine):
    (one, first), (other, second) = machine(), machine(OPMATRIX_DISABLE_FEATURES=feature)
    result = workspace.run("--matrix=m", "--dist=load", first, second)
    assert (result.ret, (one / "ran").exists(), (other / "ran").exists()) == (1, False, False)
    result.stdout.fnmatch_lines(
        ["*the worker gw1 (socket=127.0.0.1:*) is refused:", f"  mine: needs {feature}, *"]
    )


def test_a_worker_with_other_kernels_is_refused(workspace, feature, machine):
    workspace.write("ops/more.py", "import helper")
    workspace.write("helper.py", "TILE = 8")
    folder, spec = machine()
    (folder / "helper.py").write_text("TILE = 4")
    result = workspace.run("--matrix=m", "--dist=load", spec)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["  its helper.py differs from the controller's*"])


def test_what_a_plan_relies_on(workspace, backends):
    workspace.matrix("llvm -mcpu=haswell, llvm -mcpu=skx, mkl, cuda")
    project = Project(workspace.path, workspace.path / "matrices", workspace.path / "ops", tuple(sys.path))
    plan = make_plan(project, Request(workspace.path, "--", ("m",), profile="cuda"))
    host = plan.host
    assert find_shortcomings(plan, backends, host) == []
    assert find_shortcomings(plan, backends, load_profile("aarch64")) == [
        "it is linux aarch64, and the plan is for linux x86_64"
    ]
    libraries = {name: each for name, each in host.libraries.items() if name != "mkl"}
    lesser = replace(host, features=tuple(set(host.features) - {"avx2"}), gpus=(), libraries=libraries)

    def causes(host):
        return [each.partition(",")[0].partition(";")[0] for each in find_shortcomings(plan, backends, host)]

    assert causes(lesser) == [
        "llvm -mcpu=haswell: needs avx2",
        "mkl: MKL isn't installed",
        "cuda: the host has no NVIDIA GPU",
    ]
    assert causes(replace(host, libraries=host.libraries | {"llvm": "9"})) == [
        "llvm -mcpu=haswell: its llvm is 9",
        "cuda: its llvm is 9",
    ]
