"""`opmatrix ci init`: the jobs that it chooses, what they install, and the ignore lines."""

import importlib.metadata
import json
import re

import pytest
import yaml

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project
from opmatrix.commands.ci.repository import Repository
from opmatrix.commands.ci.starter.draft import Draft, DraftJob
from opmatrix.commands.ci.starter.imports import project_imports
from opmatrix.commands.ci.starter.packages import SharedSetup, opmatrix_arguments
from opmatrix.planning.jobs.needs import describe_libraries

IGNORED = [b".venv-ci/", b".opmatrix-cache/", b".opmatrix-ci/", b"opmatrix-results/", b"opmatrix-report/"]


def pinned(*names):
    return " ".join(f"{each}=={importlib.metadata.version(each)}" for each in names)


def start(workspace, checkout):
    """Runs init, and returns its output, the jobs file, and that file with every job uncommented."""
    status, out, err = workspace.command("ci", "init", f"--from={checkout.wheel}")
    assert (status, err) == (0, "")
    text = (workspace.path / "ci/jobs.yaml").read_text()
    return out, yaml.safe_load(text), re.sub(r"(?m)^  # (?=[\w-]+:|  )", "  ", text)


def test_hosted_jobs_take_what_they_can_and_the_others_can_be_uncommented(workspace, checkout):
    workspace.matrix(
        "llvm -mcpu=haswell, llvm -mcpu=skylake-avx512, cuda, mkl, {target: torch, optional: true}"
    )
    out, file, uncommented = start(workspace, checkout)
    assert "no job runs these targets, and each report says so: llvm -mcpu=skylake-avx512; cuda." in out
    assert file["setup"][-1] == f"pip install {checkout.wheel} {pinned('apache-tvm', 'apache-tvm-ffi')}"
    assert file["branches"] == ["trunk", "main"]
    [(name, job)] = file["jobs"].items()  # the jobs on Arm would get no case
    assert (name, job["matrices"], job["libraries"]) == ("x86-avx2", ["m"], ["mkl"])
    assert re.fullmatch(r"pip install mkl(==\S+)?", job["setup"])
    assert workspace.command("ci", "github") == (0, "wrote .github/workflows/opmatrix.yml\n", "")

    # Once the jobs are there, the comments that accepted their targets aren't needed.
    workspace.write("ci/jobs.yaml", re.sub("# opmatrix: accept.*", "", uncommented))
    jobs = yaml.safe_load(uncommented)["jobs"]
    assert {name: it["libraries"] for name, it in jobs.items()} == {
        "x86-avx2": ["mkl"],
        "x86-avx512": [],
        "cuda": ["nvcc"],
    }
    assert workspace.command("ci", "github")[::2] == (0, "")
    assert "exists already" in workspace.command("ci", "init", "--from=other")[2]


def test_a_python_kernel_needs_no_tvm_and_keeps_a_native_package_off_other_systems(workspace, checkout):
    workspace.write(
        "ops/mine.py",
        """
        import numpy, opmatrix
        @opmatrix.kernel("conv2d", target="mine")
        def kernel(params, *inputs):
            import jsonschema, mylib.fast
        """,
    )
    workspace.write("mylib/fast.py", "from . import core")
    workspace.write("mylib/core/__init__.py", "from scipy.signal import *")
    workspace.write("mylib/unused.py", "import onnx")
    workspace.write("pytest.ini", "[pytest]\naddopts = --reruns=1")
    workspace.matrix("mine")
    out, file, uncommented = start(workspace, checkout)
    assert (
        file["setup"][-1]
        == f"pip install {checkout.wheel} {pinned('jsonschema', 'scipy', 'pytest-rerunfailures')}"
    )
    assert (list(file["jobs"]), "see that it can install: scipy." in out) == (["x86-avx2"], True)
    assert list(yaml.safe_load(uncommented)["jobs"])[1:] == ["aarch64", "macos-arm64", "x86-avx512", "cuda"]
    workspace.write("ci/jobs.yaml", uncommented)
    assert workspace.command("ci", "github")[::2] == (0, "")  # which warns of a job with no case
    assert (workspace.path / ".gitignore").read_bytes().split() == IGNORED


def test_an_editable_package_of_the_repository_is_installed_if_a_kernel_imports_it(
    workspace, checkout, monkeypatch
):
    root = workspace.path.resolve()
    for name in ("used", "unused"):
        workspace.write(f"libs/{name}/src/{name}/__init__.py", "import scipy")
        info = f"site-packages/{name}-1.dist-info"
        workspace.write(f"{info}/METADATA", f"Name: {name}\nVersion: 1")
        record = {"url": (root / "libs" / name).as_uri(), "dir_info": {"editable": True}}
        workspace.write(f"{info}/direct_url.json", json.dumps(record))
    monkeypatch.syspath_prepend(root / "site-packages")
    workspace.write("ops/mine.py", "import used, tvm")
    workspace.write("tvm/__init__.py", "import onnx")
    project = Project(
        root, root / "matrices", root / "ops", (f"{root}/libs/used/src", f"{root}/libs/unused/src")
    )
    modules, packages = project_imports(project, repository := Repository(root), ["tvm"])
    (setup := SharedSetup(project, repository, [checkout.wheel])).add_packages(packages)
    assert (modules, setup.requirements) == ({"used", "scipy", "tvm"}, ["--editable=./libs/used"])


def test_a_matrix_for_a_gpu_alone_gets_its_self_hosted_job(workspace, checkout):
    workspace.matrix("cuda")
    out, file, _ = start(workspace, checkout)
    assert (list(file["jobs"]), "you need a runner of your own for: cuda." in out) == (["cuda"], True)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("../elsewhere.whl", "is outside the repository"),
        ("opmatrix @ file:///elsewhere/opmatrix.whl", "is outside the repository"),
        ("git+file:///elsewhere@main", "is outside the repository"),
        ("link", "is outside the repository"),
        ("dist/opmatrix.whl[tvm]", "is ignored by git"),
        ("vendor/other.whl", "doesn't exist"),
        ("opmatrix", "doesn't exist"),
    ],
)
def test_a_source_that_no_runner_has_is_refused(workspace, checkout, source, cause):
    workspace.write(".gitignore", "dist/")
    workspace.write("dist/opmatrix.whl", "")
    (workspace.path / "link").symlink_to(workspace.path.parent)
    status, _, err = workspace.command("ci", "init", f"--from={source}")
    assert (status, f"--from: {source} {cause}, so the runners won't have it" in err) == (4, True), err
    assert not (workspace.path / "ci").exists()


def test_a_source_is_written_as_the_runners_will_find_it(workspace, checkout, backends):
    root, repository = workspace.path, Repository.around(workspace.path)
    project = Project(root / "sub", root / "sub/matrices", root / "sub/ops", ())
    workspace.write(".gitignore", "*.whl")
    checkout.git("add", "--force", checkout.wheel)
    for given in (checkout.wheel, root / checkout.wheel, (root / checkout.wheel).as_uri()):
        assert opmatrix_arguments(project, repository, f"{given}[tvm]") == [f".{checkout.wheel}[tvm]"]
    url = "opmatrix @ git+https://example.invalid/opmatrix.git@v1"
    assert opmatrix_arguments(project, repository, url) == [url]

    workspace.write("sub/opmatrix/.git", "gitdir: elsewhere")
    setup = SharedSetup(project, repository, opmatrix_arguments(project, repository, "sub/opmatrix"))
    assert setup.commands()[::3] == ["git submodule update --init --recursive", "pip install ./opmatrix"]

    (root / "python/tvm").mkdir(parents=True)  # TVM's own repository, in which a release is the wrong code
    setup.add_compiler("tvm", describe_libraries(backends))
    assert (setup.requirements, setup.todo) == ([], ["Add the commands that install your own build of TVM."])


@pytest.mark.parametrize("text", ["a: b #c", "null", "[x]", "é, 'q' \"r\"", "a\u2028b\nc", "1e3", "*a", "a "])
def test_names_and_commands_stay_text(text):
    job = DraftJob("a", "x86-avx2", True, setup=[text], targets=[text])
    file = yaml.safe_load(Draft([text], [job], [job], [text], branches=[text]).text())
    own = file["jobs"]["a"]
    assert [file["setup"], file["branches"], own["matrices"], own["targets"], [own["setup"]]] == [[text]] * 5


@pytest.mark.parametrize(
    ("old", "joint", "end", "present"),
    [
        (b"", b"", b"\n", 0),
        (b"*.o", b"\n", b"\n", 0),
        (b"a\r\nb", b"\r\n", b"\r\n", 0),
        (b"caf\xe9\n# .venv-ci/\n", b"", b"\n", 0),
        (b"\xef\xbb\xbf/.venv-ci\r\n!.opmatrix-cache/ \r\n", b"", b"\r\n", 2),
    ],
)
def test_the_ignore_lines_are_appended_once(tmp_path, old, joint, end, present):
    (path := tmp_path / ".gitignore").write_bytes(old)
    assert [Repository(tmp_path).ignore_outputs(in_subfolder=False) for _ in range(2)] == [True, False]
    assert path.read_bytes() == old + joint + end.join([*IGNORED[present:], b""])


def test_an_ignore_file_that_git_cannot_read_is_left_alone(tmp_path):
    (path := tmp_path / ".gitignore").write_bytes(old := "a\n".encode("utf-16"))
    with pytest.raises(InputError, match="add these lines yourself"):
        Repository(tmp_path).ignore_outputs(in_subfolder=False)
    assert path.read_bytes() == old
